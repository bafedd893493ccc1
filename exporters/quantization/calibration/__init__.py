"""Running the float32 model on samples, to measure what quantizing needs and what it costs."""
