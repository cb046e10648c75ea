"""Likelihoods with latent cells: values beyond a limit, and selection models."""
