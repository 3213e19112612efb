"""Validation and conversion of one setting's value."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeGuard

import jax
import numpy as np
import pydantic

from jaxsigma.errors import InputError, create_unknown_name_error
from jaxsigma.types import ARRAY, FLOAT32_MAX


class Converter(NamedTuple):
    """Marks a setting that an idempotent function validates and converts, in place of its type."""

    convert: Callable[[Any], Any]
    #: The accepted values, as `jaxsigma list` shows them.
    description: str


def validate_setting(annotation: object, marks: tuple[Any, ...], value: object) -> Any:
    """`value` in the form that the setting holds. A tracer is not validated."""
    if isinstance(value, jax.core.Tracer):
        return value
    for mark in marks:
        if isinstance(mark, Converter):
            return mark.convert(value)
    return convert_finite_array(value) if ARRAY in marks else validate_type(annotation, value)


def lower_keys(table: Mapping[str, object]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError("two keys differ only in letter case")
    return lowered


def validate_type(annotation: Any, value: Any) -> Any:
    """`value`, validated strictly against `annotation`. An integer may be written as 5e5."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if getattr(value, "shape", None) == () and isinstance(value.dtype, np.dtype):
        value = value.item()
    if isinstance(value, str) and "Literal[" in str(annotation):
        value = value.strip().lower()
    try:
        return _get_adapter(annotation).validate_python(value)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        if any(each["type"] == "int_type" for each in error.errors()) and any(
            map(_is_whole, jax.tree.leaves(value))
        ):
            return validate_type(annotation, jax.tree.map(_convert_whole, value))
        if fault["type"] == "literal_error":
            words = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            raise create_unknown_name_error("choice", value, words) from None
        raise InputError(f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}") from None


def convert_array(value: object) -> np.ndarray:
    """`value` as a float64 array."""
    try:
        return np.asarray(value).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise InputError(
            "should be a number or an array of numbers, with rows of equal length"
        ) from None


def convert_finite_array(value: object) -> Any:
    """`value` as a float or a float64 array, within float32's range; None is unchanged."""
    if value is None:
        return None
    array = convert_array(value)
    if not np.all(abs(array) <= FLOAT32_MAX):
        raise InputError("should hold only finite numbers")
    return array if array.ndim else float(array)


def _is_whole(value: object) -> TypeGuard[float]:
    """Whether `value` is a whole number that is not an `int`."""
    return isinstance(value, float | np.floating | np.integer) and float(value).is_integer()


def _convert_whole(value: object) -> object:
    return int(value) if _is_whole(value) else value


@functools.cache
def _get_adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation, config={"strict": True, "allow_inf_nan": False})
