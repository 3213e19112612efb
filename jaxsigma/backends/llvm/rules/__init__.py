"""One lowering rule for each primitive. Importing a module registers its rules."""

from jaxsigma.backends.llvm.rules import control_flow, elementwise, indexing, reductions, shapes

__all__ = ["control_flow", "elementwise", "indexing", "reductions", "shapes"]
