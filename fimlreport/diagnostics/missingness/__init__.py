"""What is missing, and what goes with being missing."""
