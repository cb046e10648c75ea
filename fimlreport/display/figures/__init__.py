"""Figures, drawn small enough to read on a phone."""
