"""Which prompt to sample next."""
