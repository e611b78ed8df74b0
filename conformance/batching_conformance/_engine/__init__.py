"""What all contracts share: searching, shrinking, diagnosis and known failures."""
