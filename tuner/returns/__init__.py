"""What tuning has earned."""
