"""How much of a simulated product's possible gain each tuner leaves behind. See README.md."""
