"""The model of a study with many outcomes: a joint model of each one, with what the others say of it."""
