"""Ordinary A/B tests, read from a file or imported into a program."""
