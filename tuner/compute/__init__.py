"""Unit rows to Moments. Nothing here knows of the database, so it runs wherever the rows are."""
