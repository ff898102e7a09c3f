"""One driver for each kind of source, and the interface through which they write to any sink."""
