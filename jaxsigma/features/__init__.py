"""Features: maps from observations to vectors."""

from jaxsigma.features.base import Features as Features, SparseFeatures as SparseFeatures
from jaxsigma.features.dense import (
    Fourier as Fourier,
    Matrix as Matrix,
    Native as Native,
    Polynomial as Polynomial,
    RadialBasis as RadialBasis,
    RandomFourier as RandomFourier,
)
from jaxsigma.features.sparse import (
    Aggregation as Aggregation,
    OneHot as OneHot,
    TileCoding as TileCoding,
)
