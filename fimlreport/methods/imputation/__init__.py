"""Multiple imputation, in Rubin's (1987) steps. `multiple_imputation` runs them.

1. Choose the imputation model: `roles` builds the `model`, and `factorisation` writes it as conditional distributions.
2. Draw the parameters and the missing values: `sampler` runs a chain for each imputation.
3. Analyse each `completed` data set, and combine the results in `pooling`.
4. Check the draws, in `diagnostics`.
"""
