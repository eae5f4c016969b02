"""To and from Minigrid's own environments."""
