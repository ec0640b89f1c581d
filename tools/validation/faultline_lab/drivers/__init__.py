"""One module per engine. Each defines DRIVERS, a tuple of Driver instances."""
