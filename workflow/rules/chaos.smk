"""Bifurcation and chaos. The default run leaves them out."""
