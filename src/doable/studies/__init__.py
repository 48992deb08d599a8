"""Observational studies: an actor drafts, a notebook runs, a critic judges."""
