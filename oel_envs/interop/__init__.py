"""What exists only for another library's sake."""
