"""Stored results read as evidence: estimates, trajectories, interactions and alerts."""
