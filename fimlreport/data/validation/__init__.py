"""Checks for values and labels that can be read, but would silently give a wrong result."""
