"""Compares the rows of a source with those of a sink, whatever their kinds."""
