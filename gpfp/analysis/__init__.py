"""Judging surveys, maps and fixes: metrics, Levene's test, comparison and planning."""
