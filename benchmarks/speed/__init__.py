"""How fast unit rows become estimates, beside Polars and tea-tasting. docs/scale.md holds the tables."""
