"""Approximate Bayesian computation. The default run leaves it out."""
