"""Simulators: bases to build on, valid designs, and faults by the family of their rule."""
