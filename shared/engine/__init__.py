"""Runs a pipeline: plans it, loads its units, retries, and logs the run."""
