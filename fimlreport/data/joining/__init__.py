"""Layers get a row for each sample, and are joined to the main table."""
