"""How a study's outcomes relate to each other, by each method: their correlations, and the `paths` among them."""
