"""Waits and sequences."""
