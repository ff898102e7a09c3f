"""Compares what a pipeline has loaded with its source. Nothing is changed."""
