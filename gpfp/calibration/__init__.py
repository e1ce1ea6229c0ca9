"""Held-out parts of a survey, and all that a map learns on them."""
