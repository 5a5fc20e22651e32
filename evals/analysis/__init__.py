"""Statistics and decisions over results. No I/O."""
