"""Several agents in one level."""
