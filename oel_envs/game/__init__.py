"""The inside of the builder game. Its public face is `oel_envs.paired_v0`."""
