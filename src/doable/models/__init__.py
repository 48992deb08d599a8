"""Families, terms, the PyMC model, sampling and the stored posterior."""
