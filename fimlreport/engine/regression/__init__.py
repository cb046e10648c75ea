"""Linear, logistic and Cox regression on complete data."""
