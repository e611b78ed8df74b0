"""What all contracts share: the order of rules, the search, shrinking and the results."""
