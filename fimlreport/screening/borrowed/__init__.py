"""What follows from a screen that borrowed: what it gained, the samples to send next, and completed layers."""
