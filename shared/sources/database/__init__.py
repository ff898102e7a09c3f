"""A database as a source: queries, cursors and late rows."""
