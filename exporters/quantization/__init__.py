"""From a float32 bundle to a smaller one that says the same. docs/reference/quantization.md says how."""
