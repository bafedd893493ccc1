"""Writing a bundle's folder: its weight file, its tasks, and the move into place."""
