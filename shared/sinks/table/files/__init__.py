"""Commits files to a table, with their ledger entries."""
