"""Screens: one small joint model for each of many features, fitted in chunks."""
