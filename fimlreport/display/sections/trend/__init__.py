"""The sections of a study with `trend`."""
