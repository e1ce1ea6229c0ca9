"""Simulated surveys, and adapters for published ones."""

from gpfp.datasets.published import read_published
from gpfp.datasets.published.walks import read_published_odometry

__all__ = ["read_published", "read_published_odometry"]
