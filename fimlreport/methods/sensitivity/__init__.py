"""What the results would be if values were not missing at random."""
