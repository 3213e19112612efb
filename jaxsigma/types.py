"""The annotations of arrays and of settings."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Gt, Interval
from jax import Array
from jaxtyping import Bool, Float, Int

type Scalar = Float[Array, ""]
type Index = Int[Array, ""]
type Flag = Bool[Array, ""]
type PerAction = Float[Array, " actions"]
#: A setting is a Python number on the host, and a scalar array in a run.
type Number = float | Scalar
type Integer = int | Index
#: Any pytree of arrays.
type Tree = Any
#: A state's index, an array of any shape and dtype, or a pytree of arrays.
type Observation = Tree

#: Marks a setting that fixes a shape or the program, so that a new value compiles a new program.
STATIC = "static"
#: Marks a number that is raised to large powers; see `Rate`.
RATE = "rate"
#: Marks a setting that is itself an array, so a list is its value and not a sweep axis.
ARRAY = "array"

FLOAT32_MAX = 3.4e38
#: The limits on the state and on the steps of one run.
MAX_RUN_BYTES, MAX_STEPS = 2**26, 10**9

Real = Annotated[float, Interval(ge=-FLOAT32_MAX, le=FLOAT32_MAX)]
NonNegative = Annotated[float, Interval(ge=0, le=FLOAT32_MAX)]
Positive = Annotated[float, Gt(0), Interval(le=FLOAT32_MAX)]
Probability = Annotated[float, Interval(ge=0, le=1)]
DecayRate = Annotated[float, Interval(ge=0, le=1), RATE]
if TYPE_CHECKING:
    StepSize = Any  # a number by the time that a learner runs
else:
    StepSize = NonNegative | None
Whole = Annotated[int, Interval(ge=0, le=10**9)]
Duration = Annotated[int, Interval(ge=1, le=10**9)]
Size = Annotated[int, Ge(1), Interval(le=100_000), STATIC]
Numbers = Annotated[Any, ARRAY]
Unit = Literal["episode", "step"]
Precision = Literal["float32", "float64"]
