"""Measure stream-nb beside its peers: `python -m benchmarks --help`."""
