"""Where compiled kernels are kept.

Numba's own cache serves stale code when a callee in another file changes, fails on a damaged or
read-only folder, and has an index that processes race for. Here each kernel is one checked file.
"""

import hashlib
import logging
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

BUILT_IN = Path(sys.prefix, "share", "eigenframe")
"""Kernels that came with the installation, as in the container image. Only ever read."""

_log = logging.getLogger(__name__)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def edition() -> str:
    """Changes with the core's source, and with what compiles it."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.implementation.cache_tag}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


def _own_folder() -> Path:
    root = os.environ.get("EIGENFRAME_CACHE_DIR") or platformdirs.user_cache_dir("eigenframe")
    return Path(root, edition())


@cache
def writable_folder() -> Path | None:
    try:
        _own_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=_own_folder()).close()
    except OSError:
        return None
    return _own_folder()


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Any, allocates: bool) -> None:
        self._allocates = allocates
        self._name = f"{function.__module__}.{function.__qualname__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in (BUILT_IN / edition(), _own_folder()):
            if payload := _read(folder / name):
                if self._allocates:  # Numba's cache would refresh the context, at 0.4 s.
                    rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *serialize.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (folder := writable_folder()) is None or compiled.library.has_dynamic_globals:
            return
        payload = serialize.dumps(compiled._reduce())
        target = folder / self._file_name(signature, compiled.codegen)
        partial = target.with_suffix(f".{os.urandom(4).hex()}")
        try:
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.chmod(0o644)
            partial.replace(target)
        except OSError as error:
            _log.warning("A compiled kernel could not be kept: %s", error.strerror)
            partial.unlink(missing_ok=True)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        """The code generator's description includes the CPU and its features."""
        described = repr(([kind.name for kind in signature], codegen.magic_tuple()))
        return f"{self._name}-{hashlib.sha256(described.encode()).hexdigest()[:16]}.kernel"


def _read(path: Path) -> bytes | None:
    """This is code that will run, so it must be whole, and written by this user or by root."""
    with suppress(OSError), path.open("rb") as file:
        trusted = (0, os.geteuid()) if hasattr(os, "geteuid") else (0,)
        checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
        owner = os.fstat(file.fileno()).st_uid
        if owner in trusted and hashlib.sha256(payload).digest() == checksum:
            return payload
    return None
