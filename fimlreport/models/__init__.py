"""The joint model of a panel: its fit, the rows that it reports, and their inference."""
