"""From what can be measured soon to what matters in the end."""
