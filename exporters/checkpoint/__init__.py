"""Finding and reading a PyTorch checkpoint, without PyTorch."""
