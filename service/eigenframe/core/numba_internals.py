"""Every part of Numba and llvmlite that we use and that is not their documented interface.

`tests/core/test_internals.py` checks each of them, and `pyproject.toml` caps Numba at the newest
version that has passed.
"""

import os
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy.ma  # noqa: F401  Numba would import it at a first call, which a fork could cut short.
from llvmlite.binding import ffi
from numba.core import caching, cgutils, compiler, event, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

COMPILER_VERSION = f"{numba.__version__} {llvmlite.__version__}"

Cache = caching.NullCache
"""A dispatcher calls load_overload(signature, context) and save_overload(signature, compiled)."""

counted_loop = cgutils.for_range
declare_function = cgutils.get_or_insert_function
define_constant = cgutils.global_constant
item_address = cgutils.get_item_pointer
stack_slot = cgutils.alloca_once_value
unpack_tuple = cgutils.unpack_tuple


def dispatcher(
    function: Callable[..., Any],
    *,
    allocates: bool = False,
    inlined: bool = False,
    cache: Any = None,
) -> Any:
    """`function`, to be compiled on first use. Python can call it only if it has a `cache`."""
    compiled = numba.njit(
        nogil=True,
        error_model="numpy",
        forceinline=inlined,
        _nrt=allocates,  # Reference counting would put atomics in the hot loops.
        no_cfunc_wrapper=True,
        no_cpython_wrapper=cache is None,
    )(function)
    if cache is not None:
        compiled._cache = cache
    return compiled


def to_bytes(compiled: Any) -> bytes | None:
    """None if the code holds addresses that are valid in this process alone."""
    return None if compiled.library.has_dynamic_globals else serialize.dumps(compiled._reduce())


def from_bytes(payload: bytes, context: Any, *, allocates: bool) -> Any:
    if allocates:  # Numba's cache would refresh the whole context, at 0.4 s.
        rtsys.initialize(context)
    return compiler.CompileResult._rebuild(context, *serialize.loads(payload))


def processor_of(context: Any) -> tuple[str, str, str]:
    """The target triple, the CPU's name, and its features separated by commas."""
    triple, name, features = context.codegen().magic_tuple()
    return triple, name, features


def target_processor() -> tuple[str, str, str]:
    return processor_of(cpu_target.target_context)


def context_of(compiled: Any) -> Any:
    return compiled.target_context


def on_compiling(notify: Callable[[Callable[..., Any]], None]) -> None:
    """Call `notify` with each function that is about to be compiled, and not found in a cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, compilation: Any) -> None:
            notify(compilation.data["dispatcher"].py_func)

        def on_end(self, compilation: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def _pause_compilers() -> None:
    global_compiler_lock.acquire()
    ffi.lib._lock.__enter__()  # Any thread takes this one to free an LLVM object.


def _resume_compilers() -> None:
    ffi.lib._lock.__exit__()
    global_compiler_lock.release()


if hasattr(os, "register_at_fork"):
    # A fork waits for the kernel being compiled. Its child would inherit the locks for ever.
    os.register_at_fork(
        before=_pause_compilers, after_in_parent=_resume_compilers, after_in_child=_resume_compilers
    )
