"""Gaussian-process radio maps and positioning."""
