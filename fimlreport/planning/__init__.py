"""What to do next: the power of a later study, and the missing assays that are most worth running."""
