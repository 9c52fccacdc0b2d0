"""Figures, drawn from the results' files alone: nothing here imports the engine."""

import atexit
import gc

# Collecting among matplotlib's many small objects, while drawing and at exit, took a fifth of a figure job.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
