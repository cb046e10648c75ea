"""Columns in the roles that the study gives them: outcomes, predictors, auxiliaries and the association's."""
