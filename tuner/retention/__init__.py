"""Erasing units and pruning old rows, as users ask for them."""
