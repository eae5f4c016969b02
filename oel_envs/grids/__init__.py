"""What worlds of square cells share: their levels, tiles, sight, and the face that Minigrid's wrappers see."""
