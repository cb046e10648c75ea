"""A study with `trend`, whose values are at each participant's own times."""
