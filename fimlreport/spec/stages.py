"""The keys that come after each stage of an analysis, and so leave it as it was. Any other key touches everything."""

AFTER_IMPUTING = frozenset(
    {"title", "scenarios", "methods", "primary", "sensitivity", "weighting", "simulation", "measure_next", "paths"}
    | {"word"}
)
AFTER_ESTIMATING = AFTER_IMPUTING | {"imputation", "seed"}
AFTER_FITTING = AFTER_ESTIMATING | {"confidence", "degrees_of_freedom", "multiplicity"}
AFTER_ASSEMBLING = AFTER_FITTING | {"covariance", "factors", "likelihood"}
AFTER_READING = AFTER_ASSEMBLING | {"standard_errors"}  # they decide whether incomplete predictors are modelled
