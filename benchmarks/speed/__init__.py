"""How fast unit rows become estimates, beside Polars and tea-tasting. README.md holds the tables."""
