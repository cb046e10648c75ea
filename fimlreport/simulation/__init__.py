"""Simulated studies: their populations, their ways of losing values, and how each method does on them."""
