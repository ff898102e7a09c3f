"""A table as a sink."""
