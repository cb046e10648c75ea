"""A clinical outcome on incomplete assays."""
