"""Bundles from PyTorch modules that their users wrote. Only this package imports torch at its top."""
