"""Recordings and pictures, from a file to what an encoder reads."""
