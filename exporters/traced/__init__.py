"""Graphs that another exporter traced, fitted to the general decoder interface of runtime/tensors.py."""
