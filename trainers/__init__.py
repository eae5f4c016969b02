"""Single-file trainers. Each runs as a script, or as `oel train NAME`."""
