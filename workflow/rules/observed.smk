"""The observed information, and its proxy. The default run leaves them out."""
