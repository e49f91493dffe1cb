"""A simulated recommender, tuned through the real service."""
