"""What a user asks for: the keys of a study, a plan or a simulation, and the study file. No NumPy, no pandas."""

from fimlreport.spec.keys import Keys, Spec, overridden

__all__ = ["Keys", "Spec", "overridden"]
