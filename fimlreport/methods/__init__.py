"""The methods that estimate a study's effects, one module or package each."""
