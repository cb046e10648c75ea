"""Can the data support the model?"""
