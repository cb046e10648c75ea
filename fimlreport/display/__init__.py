"""Results as tables, figures and sentences. No statistics and no files."""
