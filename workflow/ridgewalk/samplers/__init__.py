"""A sampler is a metric with a dynamics."""
