"""Bayesian inference on ODE models, guided by the Fisher information."""
