"""Evidence to judge a result by: reference classes, segments and notes."""
