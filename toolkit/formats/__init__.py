"""The file formats. Each reads passages of text out of a file, and writes their translations back."""
