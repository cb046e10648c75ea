"""What the many features of a screen share: a prior on their variances, and a detection curve."""
