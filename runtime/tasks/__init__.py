"""What a model does besides translating, with a file for each task."""
