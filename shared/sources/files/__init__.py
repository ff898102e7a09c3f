"""Files as a source: discovery, the ledger and change detection."""
