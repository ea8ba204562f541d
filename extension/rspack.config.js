// The default ids are hashes, one of them of an absolute path, so builds would differ by folder.
module.exports = { optimization: { moduleIds: 'natural', chunkIds: 'natural' } };
