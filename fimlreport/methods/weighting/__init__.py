"""Weighting by inverse chances of being observed."""
