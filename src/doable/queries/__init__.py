"""Answers from a stored fit, in NumPy: do-samples, effects, counterfactuals and tracing. Never imports
PyMC."""
