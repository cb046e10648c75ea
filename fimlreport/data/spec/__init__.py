"""What a user asks for: the keys of a study, a plan or a simulation, and the study file. No NumPy, no pandas."""

from fimlreport.data.spec.keys import Spec

__all__ = ["Spec"]
