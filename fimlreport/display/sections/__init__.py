"""One module for each section of the report: an Analysis in, blocks out."""
