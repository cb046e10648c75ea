"""What builds on a fitted study: simulations of it, the bootstrap, further assays, and the plan of a later one."""
