"""Simulated surveys, and adapters for published ones."""

from gpfp.datasets.published import read_published

__all__ = ["read_published"]
