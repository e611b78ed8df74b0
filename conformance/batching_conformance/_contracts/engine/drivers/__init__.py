"""The way to play a case on an engine."""
