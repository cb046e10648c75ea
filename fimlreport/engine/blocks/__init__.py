"""The joint model with a random intercept for each outcome in each block of participants."""
