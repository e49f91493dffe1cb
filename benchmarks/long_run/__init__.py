"""Checks of conversion factors, learned weights, novelty and permanent buckets."""
