"""The sections of a screen's report."""
