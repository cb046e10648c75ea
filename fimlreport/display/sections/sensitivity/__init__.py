"""The section "If values are not missing at random"."""
