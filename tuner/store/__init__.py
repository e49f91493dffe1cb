"""What a home keeps: a database, and immutable files that the database lists."""
