"""How kernels are compiled, and where the machine code is kept."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_log = logging.getLogger(__name__)
# Few kernels allocate, so reference counting is off: it would put atomics in the hot loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function, signature: Any = None, *, allocates: bool = False) -> Function:
    """Compile an entry point on first use. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(**{**_OPTIONS, "_nrt": allocates})(function)
    if folder := cache_folder():
        # Numba reads this global when caching is enabled, and never again.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous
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


@cache
def cache_folder() -> Path | None:
    """A writable folder named after all kernel sources, or None.

    Numba's own check covers one file only, and would serve stale code when a callee changes.
    """
    core = Path(__file__).parent
    digest = hashlib.sha256()
    for source in sorted(core.rglob("*.py")):
        digest.update(source.read_bytes())
    root = Path(os.environ.get("EIGENFRAME_CACHE_DIR") or platformdirs.user_cache_dir("eigenframe"))
    folder = root / digest.hexdigest()[:16]
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, the first time in a process that a kernel is not in the cache."""

    given = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if self.given or not module.startswith("eigenframe."):
            return
        self.given = True
        folder = cache_folder()
        _log.warning(
            "Compiling kernels for this CPU, which can take a minute. %s",
            f"This happens once: they are kept in {folder.parent}."
            if folder
            else "Set EIGENFRAME_CACHE_DIR to a writable folder to keep them.",
        )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
