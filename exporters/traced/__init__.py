"""Graphs that another exporter traced, fitted to the traced interface of runtime/tensors.py."""
