"""A table's side of `verify`."""
