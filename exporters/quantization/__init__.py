"""From a float32 bundle to a smaller one that says the same. docs/quantization.md gives the reasons."""
