"""Study, and the views that it returns."""
