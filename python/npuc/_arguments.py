"""Holds a caller's values to their annotations, since ctypes and `if` would take anything."""

import functools
import inspect
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    ParamSpec,
    TypeVar,
    Union,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_hints: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def _is_list(value: object) -> bool:
    """Not a string, whose letters are no items, nor a set, which has no order."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    return isinstance(value, list | tuple | range)


# What each is called, and what counts as one where isinstance would be wrong.
_KINDS: dict[object, tuple[str, Callable[[Any], bool]]] = {
    bool: ("a bool", lambda x: isinstance(x, bool | np.bool_)),
    int: ("an integer", lambda x: isinstance(x, numbers.Integral) and not isinstance(x, bool)),
    float: ("a number", lambda x: isinstance(x, numbers.Real) and not isinstance(x, bool)),
    str: ("a string", lambda x: isinstance(x, str)),
    Literal: ("a string", lambda x: isinstance(x, str)),
    os.PathLike: ("a path", lambda x: isinstance(x, os.PathLike)),
    NoneType: ("None", lambda x: x is None),
    Sequence: ("a list", _is_list),
    tuple: ("a tuple", _is_list),
    Mapping: ("a dictionary", lambda x: isinstance(x, Mapping)),
    Callable: ("a function", callable),
    Any: ("anything", lambda x: True),
}


def _kind(annotation: Any) -> tuple[str, Callable[[Any], bool]]:
    origin = get_origin(annotation) or annotation
    return _KINDS.get(origin) or (origin.__name__, lambda x: isinstance(x, origin))


def _check_contents(what: str, value: Any, annotation: Any) -> None:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal and value not in parts:
        raise ValueError(f"there is no {what} {value!r}; there are {list(parts)}")
    if origin is Mapping:
        for key, item in value.items():
            check(f"a key of {what}", key, parts[0])
            check(f"{what}[{key!r}]", item, parts[1])
    if origin in (Sequence, tuple):
        has_length = origin is tuple and parts[-1] is not ...
        if has_length and len(value) != len(parts):
            raise ValueError(f"{what} must have {len(parts)} items, but has {len(value)}")
        for i, item in enumerate(value):
            check(f"{what}[{i}]", item, parts[i if has_length else 0])


def check(what: str, value: object, annotation: Any) -> None:
    is_union = get_origin(annotation) in (Union, UnionType)
    choices = get_args(annotation) if is_union else (annotation,)
    for choice in choices:
        if _kind(choice)[1](value):
            return _check_contents(what, value, choice)
    *others, last = (_kind(choice)[0] for choice in choices)
    wanted = f"{', '.join(others)} or {last}" if others else last
    # The value may be a token, or a whole model.
    raise TypeError(f"{what} must be {wanted}, not {type(value).__name__}")


def check_fields(instance: object) -> None:
    kind = type(instance)
    for name, annotation in _hints(kind).items():
        check(f"{kind.__name__}.{name}", getattr(instance, name), annotation)


def _check_options(given: Mapping[str, object], options: type) -> None:
    known = _hints(options)
    for name, value in given.items():
        if name not in known:
            raise TypeError(f"there is no option {name!r}; there are {list(known)}")
        check(name, value, known[name])


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a public function. Any `**options` must be annotated with Unpack."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{function.__qualname__}(): {error}") from None
        for name, value in given.items():
            annotation = _hints(function).get(name, Any)
            if get_origin(annotation) is Unpack:
                _check_options(value, *get_args(annotation))
            else:
                check(name, value, annotation)
        return function(*arguments, **keywords)

    return call
