"""Frozen results: what the analyses return and the display shows."""
