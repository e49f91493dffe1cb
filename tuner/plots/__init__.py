"""Evidence laid out for plotting: the trajectory matrix and response curves."""
