"""A cached property whose values live in a dictionary that its owner exposes, so that they can be handed on."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached(Generic[T]):
    """Like `functools.cached_property`, but the value is kept in the owner's `cache`, under the property's name."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: Any, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]  # help() looks it up on the class
        name = self._compute.__name__
        cache: dict[str, T] = owner.cache
        if name not in cache:
            cache[name] = self._compute(owner)
        return cache[name]
