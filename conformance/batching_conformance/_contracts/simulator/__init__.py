"""The contract of a continuous-batching simulator."""
