"""A trainer's flags, and how five layers make its settings."""
