"""Tempered sequential Monte Carlo, from the prior to the posterior."""
