"""The methods that stand beside the mixed model in a study with `trend`."""
