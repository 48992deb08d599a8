"""What is assumed: the causal graph, its validation, and what it lets us know."""
