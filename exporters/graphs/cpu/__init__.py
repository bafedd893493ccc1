"""The graphs for the CPU: no padding, and each row at its own position."""
