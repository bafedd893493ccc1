"""Export, quantize and run encoder-decoder models on ONNX Runtime."""
