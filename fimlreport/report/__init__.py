"""From a study to its output folder: the notebook run, the HTML page and the tables."""
