"""Whether the model fits, and what it predicts."""
