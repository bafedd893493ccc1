"""From a checkpoint to a spec, to graphs, to a quantized bundle."""
