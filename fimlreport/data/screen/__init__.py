"""A screen's data: which columns are one feature, and every feature's values in one panel's slots."""
