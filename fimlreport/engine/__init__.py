"""Multivariate normal regression by the observed-data likelihood: arrays in, arrays out.

A slot is one outcome at one visit. A member is one data set of a batch, such as a feature or a simulated study. Shapes
are written with B members, n participants, R compressed rows, G patterns, q slots, p features, P coefficients, c
contrasts, K pairs of slots, E such pairs in all groups, and T covariance parameters. An axis "B groups" runs through
one member's groups, then the next member's. docs/methods.md has the mathematics.
"""
