"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

from eigenframe.core.kernel_cache import KernelCache, writable_folder
from eigenframe.core.numba_internals import dispatcher, on_compiling

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger(__name__)

before_compiling: list[Callable[[], None]] = []
"""Each is called once, before the next kernel that is not in the cache is compiled."""


def kernel(function: Function, signature: Any = None, *, allocates: bool = False) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It is compiled on first use for each set of argument types, or at once and only for the
    `signature`, if there is one. It can make no arrays of its own unless it `allocates`.
    """
    compiled = dispatcher(function, allocates=allocates, cache=KernelCache(function, allocates))
    if signature is not None:
        compiled.compile(signature)
        compiled.disable_compile()
    return cast(Function, compiled)


def allocating_kernel(function: Function) -> Function:
    """A kernel that makes arrays of its own."""
    return kernel(function, allocates=True)


def inline(function: Function) -> Function:
    """A piece of a kernel, merged into each caller."""
    return cast(Function, dispatcher(function, inlined=True))


def routine(function: Function) -> Function:
    """A piece of a kernel that is too large to be worth merging into each caller."""
    return cast(Function, dispatcher(function))


def _explain_the_wait() -> None:
    folder = writable_folder()
    _log.warning(
        "Compiling kernels for this CPU, which can take a minute. %s",
        f"This happens once: they are kept in {folder.parent}."
        if folder
        else "Set EIGENFRAME_CACHE_DIR to a writable folder to keep them.",
    )


def _announce(function: Callable[..., Any]) -> None:
    if (function.__module__ or "").startswith("eigenframe."):
        while before_compiling:
            before_compiling.pop()()


before_compiling.append(_explain_the_wait)
on_compiling(_announce)
