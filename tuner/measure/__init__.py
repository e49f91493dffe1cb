"""Held data to stored results, one for each period."""
