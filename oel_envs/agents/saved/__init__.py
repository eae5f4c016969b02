"""What serves a saved policy: its spaces as data, training on from it, and exporting it."""
