"""The learned metric: a mixture of heavy-tailed components along the ridge."""
