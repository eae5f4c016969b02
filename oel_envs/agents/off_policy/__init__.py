"""Off-policy learning: deterministic actors, replay, and return decomposition."""
