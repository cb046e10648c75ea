"""Multivariate normal regression by the observed-data likelihood: arrays in, arrays out.

Shapes in this package: B batch members (each with one covariance, or one for each of its groups),
 n participants, R compressed rows, G patterns, q slots, p features,
P coefficients, K pairs of slots. docs/methods.md has the mathematics.
"""
