"""Judging each noisy estimate with the help of others like it."""
