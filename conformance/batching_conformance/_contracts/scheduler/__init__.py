"""The contract of a scheduler that its caller polls."""
