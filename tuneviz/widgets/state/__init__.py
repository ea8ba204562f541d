"""The app's one state, and how it is checked and kept on disk."""
