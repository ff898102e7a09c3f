"""Loads files as their events arrive."""
