"""From scans and a RadioMap to fixes, in NumPy and SciPy."""
