"""All the analyses of one study, brought together: which methods run, which leads, and what can be reused."""
