"""Values for apps: the flag protocols and the lookup of one unit."""
