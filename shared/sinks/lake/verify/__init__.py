"""A lake's side of `verify`."""
