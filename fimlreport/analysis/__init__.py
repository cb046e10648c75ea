"""One module or package for each question that is asked of a Panel."""
