"""The verdict, and the forms it is written in."""
