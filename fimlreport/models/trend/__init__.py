"""The mixed model of a study with `trend`."""
