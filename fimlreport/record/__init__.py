"""The record of what a study ran and what it found, from which its summary and methods paragraph are written."""
