"""Whether dirty data causes wrong moves, and whether clean data stays usable."""
