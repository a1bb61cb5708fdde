"""The router without any I/O: events in, results out."""
