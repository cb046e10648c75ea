"""Random draws of parameters and of missing values."""
