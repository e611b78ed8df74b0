"""The scenarios that the checks play: random ones, listed ones, and races."""
