"""The stage between reading and writing: columns and their types."""
