"""How outcomes relate to each other: correlations, regressions of one on others, and indirect effects."""
