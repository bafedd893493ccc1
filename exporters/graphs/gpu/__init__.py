"""The graphs for CUDA and TensorRT: padded, with caches of a fixed size, in operators that both have."""
