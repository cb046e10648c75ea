"""Multiple imputation: the model, the chains, the completed data, and their analysis."""
