"""Sampling one node: its likelihood from PyMC, a pilot fit, a whitening of the posterior, then nutpie."""
