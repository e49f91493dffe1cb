"""Who gets which value: the hash, the buckets and the served values."""
