"""The tensors that replace the float32 weights, with a recipe for each kind of bundle."""
