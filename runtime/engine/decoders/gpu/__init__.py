"""Generation on CUDA and TensorRT. All but the providers themselves also runs on a CPU."""
