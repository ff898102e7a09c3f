"""The ways to write a table, a module each."""
