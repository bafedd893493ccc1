"""Where a model runs: the choice of a device, and ONNX Runtime's sessions on it."""
