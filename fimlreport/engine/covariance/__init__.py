"""Covariance structures. Each supplies its matrix, its derivatives and a start."""

from fimlreport.engine.covariance.base import Structure
from fimlreport.engine.covariance.crossed import Crossed
from fimlreport.engine.covariance.general import FactorAnalytic, FreeEntries, Known, diagonal_only, unstructured
from fimlreport.engine.covariance.grouped import SharedRegression, by_group
from fimlreport.engine.covariance.visits import (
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
    "FactorAnalytic",
    "FreeEntries",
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
