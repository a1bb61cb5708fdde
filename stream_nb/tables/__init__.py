"""Sparse, growing count tables."""
