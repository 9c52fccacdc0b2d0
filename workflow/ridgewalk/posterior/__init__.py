"""The log posterior, its gradient and the Fisher information, from a solve."""
