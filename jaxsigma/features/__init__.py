"""Features: maps from observations to vectors."""

from jaxsigma.features.base import Features, SparseFeatures
from jaxsigma.features.dense import Fourier, Matrix, Native, Polynomial, RadialBasis, RandomFourier
from jaxsigma.features.sparse import Aggregation, OneHot, TileCoding

__all__ = [
    "Aggregation",
    "Features",
    "Fourier",
    "Matrix",
    "Native",
    "OneHot",
    "Polynomial",
    "RadialBasis",
    "RandomFourier",
    "SparseFeatures",
    "TileCoding",
]
