"""A PyTorch model's training-time call as a graph for any sizes, and the decoder step that is found in it."""
