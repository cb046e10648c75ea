"""Standard errors, degrees of freedom, tests and power."""
