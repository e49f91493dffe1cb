"""Caching what is worked out from a program, by keys that follow from the function and its arguments."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from tuner.programs.state import Program
from tuner.store.home import Home

P = ParamSpec("P")
T = TypeVar("T")


class CacheKey(NamedTuple):
    identity: Hashable
    """Each identity has one entry in the cache."""
    version: Hashable
    """When it differs, the entry is replaced."""


def cached(function: Callable[Concatenate[Home, P], T]) -> Callable[Concatenate[Home, P], T]:
    """Keep the results of `function(home, ...)` in the home's cache. Callers must not change them.

    A result holds until an argument's version changes. A program's changes with every write and every new day. An
    argument with a `cache_key` gives its own, so a function that takes only that outlasts other changes to the
    program. Any other argument must be hashable, and is its own identity.
    """

    @wraps(function)
    def wrapper(home: Home, /, *args: P.args, **kwargs: P.kwargs) -> T:
        slot, version = _key_of_call(wrapper, *args, **kwargs)
        return home.remember(slot, version, lambda: function(home, *args, **kwargs))

    return wrapper


def last_result(function: Callable[Concatenate[Home, P], T], home: Home, *args: P.args, **kwargs: P.kwargs) -> T | None:
    """What a cached function last gave for any version of these arguments, so that parts of it can be reused."""
    found: T | None = home.memory.last(_key_of_call(function, *args, **kwargs).identity)
    return found


def _key_of_call(function: Hashable, /, *args: Any, **kwargs: Any) -> CacheKey:
    keys = [_key_of(argument) for argument in (*args, *kwargs.values())]
    return CacheKey((function, *kwargs, *(key.identity for key in keys)), tuple(key.version for key in keys))


def _key_of(argument: Any) -> CacheKey:
    if isinstance(argument, Program):
        # A review also asks about the program as it would be with the weights that it proposes.
        return CacheKey(argument.id, (argument.version, argument.today, argument.settings.metrics))
    return getattr(argument, "cache_key", CacheKey(argument, None))
