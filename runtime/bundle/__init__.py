"""A bundle on disk: its manifest, the model's spec, and the names of the graphs' tensors."""
