"""Embeddings, their tree of partitions, and the posterior over those."""
