"""HTTP: who is calling, how errors look, and thin routes over the features."""
