"""One queue for each model, and the workers that turn its sentences into tokens."""
