"""Rows become participants and visits, and the visits get their order."""
