"""The model of a study with `block`."""
