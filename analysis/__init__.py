"""Statistics and policies. Arrays and frozen dataclasses in and out; no I/O, clock or global random state."""
