"""The first screen and the main body of a study's report: what a collaborator reads in two minutes."""
