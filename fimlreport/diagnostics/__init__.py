"""What is missing and what goes with it, and whether the data support the model."""
