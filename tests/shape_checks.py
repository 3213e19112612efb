"""Checks the shapes and dtypes in the package's annotations while the tests run.

Only arrays are checked, since a setting may be a Python number on the host and a tracer later.
"""

import functools
import importlib
import inspect
import pkgutil
import sys
import typing

import jaxtyping

import jaxsigma

#: These hold no annotated arrays, hold batches of them, or would import Matplotlib.
EXCLUDED = "__main__ backends cli execution plots render_process report reproductions"


def install_shape_checks():
    """Wrap every function and method that has an annotated array, wherever it is imported."""
    for info in pkgutil.walk_packages(jaxsigma.__path__, "jaxsigma."):
        if info.name.split(".")[1] not in EXCLUDED.split():
            importlib.import_module(info.name)
    modules = [module for name, module in sys.modules.items() if name.startswith("jaxsigma.")]
    classes = {c for module in modules for c in vars(module).values() if inspect.isclass(c)}
    for owner in (*modules, *filter(_is_checked, classes)):
        for name, member in list(vars(owner).items()):
            if inspect.isfunction(member) and _is_checked(member) and not name.startswith("__"):
                setattr(owner, name, add_shape_checks(member))


def _is_checked(code):
    package, _, module = code.__module__.partition(".")
    return package == "jaxsigma" and module.partition(".")[0] not in EXCLUDED.split()


@functools.cache
def add_shape_checks(function):
    try:
        hints = typing.get_type_hints(function)
    except NameError:  # a name that only the type checker imports
        return function
    checks = {name: check for name, hint in hints.items() if (check := _compile_check(hint))}
    if not checks:
        return function
    names = list(inspect.signature(function).parameters)

    @functools.wraps(function)
    def call(*arguments, **keywords):
        result = function(*arguments, **keywords)
        values = dict(zip(names, arguments, strict=False)) | keywords | {"return": result}
        with jaxtyping.jaxtyped("context"):  # in which a dimension's name has one size
            for name in filter(values.__contains__, checks):
                checks[name](values[name], f"{function.__qualname__}: {name}")
        return result

    return call


@functools.cache
def _compile_check(hint):
    """Return a function that checks a value against `hint`, or None if that names no array."""
    if isinstance(hint, typing.TypeAliasType):
        return _compile_check(hint.__value__)
    is_union = typing.get_origin(hint) is typing.Union
    members = [_expand_alias(each) for each in (typing.get_args(hint) if is_union else [hint])]
    arrays = [m for m in members if inspect.isclass(m) and issubclass(m, jaxtyping.AbstractArray)]
    if arrays:
        return functools.partial(_check_array, [a.dtype[typing.Any, a.dim_str] for a in arrays])
    if typing.get_origin(hint) is tuple and ... not in typing.get_args(hint):
        parts = typing.get_args(hint)
    elif inspect.isclass(hint) and issubclass(hint, tuple) and hint is not tuple:
        parts = typing.get_type_hints(hint).values() if _is_checked(hint) else ()
    else:
        return None
    checks = list(map(_compile_check, parts))
    return functools.partial(_check_tuple, checks) if any(checks) else None


def _expand_alias(hint):
    return _expand_alias(hint.__value__) if isinstance(hint, typing.TypeAliasType) else hint


def _check_array(annotations, value, location):
    if hasattr(value, "dtype") and not any(isinstance(value, each) for each in annotations):
        expected = " or ".join(f"{each.dtype.__name__}[{each.dim_str}]" for each in annotations)
        raise AssertionError(f"{location} is {value.dtype}{list(value.shape)}, not {expected}")


def _check_tuple(checks, value, location):
    for index, (check, item) in enumerate(zip(checks, value or (), strict=False)):
        if check:
            check(item, f"{location}[{index}]")
