"""The sections on correlations, paths, subgroups and multiplicity."""
