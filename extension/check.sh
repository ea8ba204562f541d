#!/usr/bin/env bash
# Build the extension afresh in a temporary folder, and fail if built/ differs from the result.
# Needs Node, and `jupyter-builder` (it comes with JupyterLab) on the PATH.
set -euo pipefail

source=$(cd "$(dirname "$0")" && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

cp -R "$source"/{.npmrc,package.json,package-lock.json,rspack.config.js,tsconfig.json,src,style} "$copy"
(cd "$copy" && npm ci --no-audit --no-fund --ignore-scripts && npm run build)

if ! diff -rq "$source/built" "$copy/built"; then
  echo "extension/built is out of date: run 'npm ci && npm run build' in extension/." >&2
  exit 1
fi
echo "extension/built matches its source."
