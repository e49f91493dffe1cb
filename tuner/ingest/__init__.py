"""Uploads: checked, written to new files, then listed in one transaction."""
