"""Holds a caller's values to their annotations, since ctypes and `if` would take anything.

What passes is made plain, so that the rest of the package sees only tuples, dictionaries and
Python's own scalars, which can be read twice, copied and compared.
"""

import collections
import dataclasses
import enum
import functools
import inspect
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, MappingView, Sequence, Set
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    ParamSpec,
    TypeGuard,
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


_NO_LISTS = (str, bytes, bytearray, collections.UserString, Mapping)


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """Any iterable but a string, whose letters are no items, and a set, which has no order."""
    if isinstance(value, np.ndarray):
        return value.ndim == 1
    if isinstance(value, _NO_LISTS) or not isinstance(value, Iterable):
        return False
    try:
        iter(value)
    except TypeError:
        return False
    return isinstance(value, Sequence | MappingView) or not isinstance(value, Set)


def without_enum(value: Any) -> Any:
    """str() of a (str, Enum) would be its name."""
    return value.value if isinstance(value, enum.Enum) and isinstance(value, str) else value


# What each is called, and what counts as one where isinstance would be wrong.
_KINDS: dict[object, tuple[str, Callable[[Any], bool]]] = {
    bool: ("a bool", lambda x: isinstance(x, bool | np.bool_)),
    int: ("an integer", lambda x: isinstance(x, numbers.Integral) and not isinstance(x, bool)),
    float: ("a number", lambda x: isinstance(x, numbers.Real) and not isinstance(x, bool)),
    str: ("a string", lambda x: isinstance(x, str)),
    Literal: ("a string", lambda x: isinstance(x, str)),
    os.PathLike: ("a path", lambda x: isinstance(x, os.PathLike)),
    NoneType: ("None", lambda x: x is None),
    Sequence: ("a list", is_list),
    tuple: ("a tuple", is_list),
    Set: ("a set", lambda x: isinstance(x, Set)),
    Iterable: ("a list", lambda x: isinstance(x, Iterable)),  # left as it is
    Mapping: ("a dictionary", lambda x: isinstance(x, Mapping)),
    Callable: ("a function", callable),
    Any: ("anything", lambda x: True),
}


def _kind(annotation: Any) -> tuple[str, Callable[[Any], bool]]:
    origin = get_origin(annotation) or annotation
    return _KINDS.get(origin) or (origin.__name__, lambda x: isinstance(x, origin))


def _plain_items(what: str, items: tuple[Any, ...], annotation: Any) -> tuple[Any, ...]:
    parts = get_args(annotation)
    if get_origin(annotation) is not tuple or parts[-1] is ...:
        parts = parts[:1] * len(items)
    if len(items) != len(parts):
        raise ValueError(f"{what} must have {len(parts)} items, but has {len(items)}")
    return tuple(accept(f"{what}[{i}]", item, parts[i]) for i, item in enumerate(items))


def _plain(what: str, value: Any, annotation: Any) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal and value not in parts:
        raise ValueError(f"there is no {what} {value!r}; there are {list(parts)}")
    if origin is Mapping:
        pairs = ((accept(f"a key of {what}", key, parts[0]), item) for key, item in value.items())
        return {key: accept(f"{what}[{key!r}]", item, parts[1]) for key, item in pairs}
    if origin in (Sequence, tuple):
        return _plain_items(what, tuple(value), annotation)
    if origin is Set:
        return tuple(sorted(_plain_items(what, tuple(value), annotation)))
    if annotation in (int, float):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if annotation is bool:
        return bool(value)
    return str(value) if isinstance(value, np.str_) else value


def accept(what: str, value: Any, annotation: Any) -> Any:
    """Gives the value in its plain form, or refuses it."""
    value = without_enum(value)
    if annotation is not Any and type(value) is np.ndarray and value.ndim == 0:
        value = value[()]
    is_union = get_origin(annotation) in (Union, UnionType)
    choices = get_args(annotation) if is_union else (annotation,)
    for choice in choices:
        if _kind(choice)[1](value):
            return _plain(what, value, choice)
    *others, last = (_kind(choice)[0] for choice in choices)
    wanted = f"{', '.join(others)} or {last}" if others else last
    # The value may be a token, or a whole model.
    raise TypeError(f"{what} must be {wanted}, not {type(value).__name__}")


def accept_fields(instance: Any) -> None:
    """For a dataclass's __post_init__. None stands for a field's default."""
    kind = type(instance)
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name)
        if value is None and field.default is not dataclasses.MISSING:
            value = field.default
        elif value is None and field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        value = accept(f"{kind.__name__}.{field.name}", value, _hints(kind)[field.name])
        object.__setattr__(instance, field.name, value)


def accept_options(given: Mapping[str, object], options: type) -> dict[str, Any]:
    """Leaves out those that are None."""
    known = _hints(options)
    for name in given:
        if name not in known:
            raise TypeError(f"there is no option {name!r}; there are {list(known)}")
    return {name: accept(name, x, known[name]) for name, x in given.items() if x is not None}


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a public function. None stands for a default, and `**options` need Unpack."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{function.__qualname__}(): {error}") from None
        for name, value in bound.arguments.items():
            annotation, default = (
                _hints(function).get(name, Any),
                signature.parameters[name].default,
            )
            if get_origin(annotation) is Unpack:
                bound.arguments[name] = accept_options(value, *get_args(annotation))
            elif value is None and default is not inspect.Parameter.empty:
                bound.arguments[name] = default
            else:
                bound.arguments[name] = accept(name, value, annotation)
        return function(*bound.args, **bound.kwargs)

    return call
