"""What every package uses: errors, column types, logging and secrets."""
