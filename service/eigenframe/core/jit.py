"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from eigenframe.core.kernel_cache import KernelCache, writable_folder

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger(__name__)
# Few kernels allocate, so reference counting is off: it would put atomics in the hot loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

before_compiling: list[Callable[[], None]] = []
"""Each is called once, when a kernel is next found not to be in the cache."""


def kernel(function: Function, signature: Any = None, *, allocates: bool = False) -> Function:
    """Compile an entry point on first use. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(**{**_OPTIONS, "_nrt": allocates})(function)
    dispatcher._cache = KernelCache(function, allocates)
    if signature is not None:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return cast(Function, dispatcher)


def allocating_kernel(function: Function) -> Function:
    """A kernel that makes arrays of its own."""
    return kernel(function, allocates=True)


def inline(function: Function) -> Function:
    """A piece of a kernel, merged into each caller."""
    return cast(
        Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    )


def routine(function: Function) -> Function:
    """A piece of a kernel that is too large to be worth merging into each caller."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def _explain_the_wait() -> None:
    folder = writable_folder()
    _log.warning(
        "Compiling kernels for this CPU, which can take half a minute. %s",
        f"This happens once: they are kept in {folder.parent}."
        if folder
        else "Set EIGENFRAME_CACHE_DIR to a writable folder to keep them.",
    )


class _Listener(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if (compilation.data["dispatcher"].py_func.__module__ or "").startswith("eigenframe."):
            while before_compiling:
                before_compiling.pop()()

    def on_end(self, compilation: Any) -> None:
        pass


before_compiling.append(_explain_the_wait)
event.register("numba:compile", _Listener())
