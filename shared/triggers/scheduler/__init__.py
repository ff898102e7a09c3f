"""Starts what is due by its schedule."""
