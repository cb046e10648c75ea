"""The methods' names, as the keys take them. All else about a method is in `methods.registry`, which needs NumPy."""

from typing import Literal

AtRandom = Literal["complete_case", "available_case", "fiml", "fiml_auxiliary", "mi", "ipw"]
ReferenceBased = Literal["jump_to_reference", "copy_reference", "copy_increments"]

Simulated = Literal[AtRandom, "censored"]
Primary = Literal[AtRandom, "half_limit", "censored", ReferenceBased]
MethodName = Literal[AtRandom, "half_limit", "censored", "delta", ReferenceBased, "selection", "detection_curve"]
