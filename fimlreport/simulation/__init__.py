"""Simulated studies: from a given or a fitted model, losing values by a stated mechanism."""
