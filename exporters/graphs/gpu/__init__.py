"""The graphs for CUDA, TensorRT and WebGPU: padded, and with caches of a fixed size."""
