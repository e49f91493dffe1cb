"""From per-unit totals or bucket summaries to effects with their errors, and checks on them."""
