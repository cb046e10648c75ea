"""Covariance structures. Each supplies its matrix, its derivatives and a start."""

from fimlreport.engine.structures.base import Structure
from fimlreport.engine.structures.crossed import Crossed
from fimlreport.engine.structures.general import Entries, Factor, Known, diagonal_only, unstructured
from fimlreport.engine.structures.grouped import SharedRegression, by_group
from fimlreport.engine.structures.visits import (
    AnteDependence,
    Autoregressive,
    CompoundSymmetry,
    RandomSlopes,
    SpatialExponential,
    Toeplitz,
)

__all__ = [
    "AnteDependence",
    "Autoregressive",
    "CompoundSymmetry",
    "Crossed",
    "Entries",
    "Factor",
    "Known",
    "RandomSlopes",
    "SharedRegression",
    "SpatialExponential",
    "Structure",
    "Toeplitz",
    "by_group",
    "diagonal_only",
    "unstructured",
]
