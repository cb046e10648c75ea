"""The linear mixed model of values at each participant's own times (Laird and Ware 1982)."""
