"""The contracts: what each kind of implementation must do. Each starts at its rules.py."""
