"""Has a release store one of everything, and saves it as text. Run scripts/make-upgrade-fixtures."""
