"""From a study description and its files to a Panel and its design."""
