"""The search for the actions that win a level."""
