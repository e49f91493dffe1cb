"""Checks of the returns model for tables of A/B tests."""
