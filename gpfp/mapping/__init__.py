"""Making a RadioMap from a survey or a grid, and asking it about any point."""
