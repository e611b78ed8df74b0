"""The ways to play a case on a scheduler: in Python, and over the JSON Lines protocol."""
