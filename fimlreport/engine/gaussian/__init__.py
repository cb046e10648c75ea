"""The observed-data likelihood of a multivariate normal regression, and its maximum."""
