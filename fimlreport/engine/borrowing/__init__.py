"""Borrowing from whole layers: a regression on them with a ridge prior. docs/borrowing.md has the mathematics."""
