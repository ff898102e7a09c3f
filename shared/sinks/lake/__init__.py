"""A folder of a lake as a sink."""
