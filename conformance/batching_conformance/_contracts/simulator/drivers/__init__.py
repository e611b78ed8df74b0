"""The ways to play a case on a simulator: in Python, and over the JSON Lines protocol."""
