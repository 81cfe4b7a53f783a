"""What we assume of Numba, llvmlite and threadpoolctl beyond their documented interfaces."""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from llvmlite import binding, ir
from numba.core.compiler_lock import global_compiler_lock
from packaging.requirements import Requirement
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from eigenframe.core import jit, kernel_cache, numba_internals
from eigenframe.core.blas import serial_blas
from eigenframe.core.simd.memory import load, peek
from eigenframe.core.simd.packing import store_packed
from support import ROOT


def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


def doubled(values):
    return values * 2


class Recording(numba_internals.Cache):
    def __init__(self, allocates=False):
        self.allocates, self.payload, self.asked = allocates, None, []

    def load_overload(self, signature, context):
        self.asked.append((signature, context))
        if self.payload:
            return numba_internals.from_bytes(self.payload, context, allocates=self.allocates)
        return None

    def save_overload(self, signature, compiled):
        self.payload, self.compiled = numba_internals.to_bytes(compiled), compiled


@pytest.fixture(scope="module")
def recorded():
    cache = Recording()
    kernel = numba_internals.dispatcher(total, cache=cache)
    assert kernel(np.ones(3)) == 3
    return kernel, cache


def test_numba_is_capped_at_the_series_that_is_pinned_and_tested():
    pinned = re.search(r"^numba==(\d+)\.(\d+)", (ROOT / "constraints.txt").read_text(), re.M)
    allowed = Requirement(
        re.search(r'"(numba[^".]*\.[^"]*)"', (ROOT / "pyproject.toml").read_text())[1]
    )
    assert numba.__version__ in allowed.specifier
    assert f"{pinned[1]}.{int(pinned[2]) + 1}.0" not in allowed.specifier


@pytest.mark.parametrize(
    ("private", "module"),
    [
        (r"numba\.core|\._cache\b|magic_tuple|_nrt|\bffi\b", "numba_internals"),
        ("threadpoolctl", "blas"),
    ],
)
def test_one_module_knows_each_librarys_internals(private, module):
    sources = ROOT.glob("[cps]*/eigenframe/**/*.py")
    assert [path.stem for path in sources if re.search(private, path.read_text())] == [module]


def test_numba_asks_our_cache_with_named_types_and_hands_it_the_result(recorded):
    _, cache = recorded
    ((signature, context),) = cache.asked
    assert [kind.name for kind in signature] == ["array(float64, 1d, C)"]
    saved_for = numba_internals.processor_of(numba_internals.context_of(cache.compiled))
    assert saved_for == numba_internals.processor_of(context)


def test_numba_describes_the_processor_by_triple_name_and_features(recorded):
    triple, name, features = numba_internals.processor_of(recorded[1].asked[0][1])
    assert triple == binding.get_process_triple()
    assert name == os.environ.get("NUMBA_CPU_NAME", binding.get_host_cpu_name())
    assert all(feature[0] in "+-" for feature in features.split(",") if feature)


@pytest.mark.parametrize(("function", "allocates"), [(total, False), (doubled, True)])
def test_numba_rebuilds_a_kernel_from_bytes_and_reports_only_real_compilations(function, allocates):
    cache, compiled = Recording(allocates), []
    numba_internals.on_compiling(compiled.append)
    for _ in range(2):
        kernel = numba_internals.dispatcher(function, allocates=allocates, cache=cache)
        assert np.sum(kernel(np.ones(3))) == np.sum(function(np.ones(3)))
    assert compiled.count(function) == 1


def test_numba_flags_code_that_holds_an_address():
    callback, cache = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7), Recording()
    assert numba_internals.dispatcher(lambda: callback(), cache=cache)() == 7
    assert cache.payload is None


def test_numba_leaves_out_reference_counting_and_the_c_wrapper(recorded):
    (code,) = recorded[0].inspect_llvm().values()
    assert "atomicrmw" not in code.split("define", 2)[1]
    assert not re.search(r"define .*@\"?cfunc\.", code)
    with pytest.raises(numba.NumbaError):
        numba_internals.dispatcher(doubled, cache=Recording())(np.ones(3))


def test_numba_leaves_out_the_python_wrapper_of_a_piece():
    piece = jit.routine(total)
    piece.compile((numba.float64[::1],))
    assert "cpython" not in next(iter(piece.inspect_llvm().values()))


def test_numbas_code_helpers_address_items_and_define_constants():
    @numba.njit
    def last_two_of_a_row(table, out):
        store_packed(out, 0, load(table, (1, 0)), 0b11 << 14)
        return peek(table, (1, 2))

    table, out = np.arange(32, dtype="f4").reshape(2, 16), np.zeros(32, "f4")
    assert last_two_of_a_row(table, out) == 18
    assert out[:2].tolist() == [30, 31]


def test_numba_declares_a_function_once():
    module, kind = ir.Module(), ir.FunctionType(ir.VoidType(), [])
    first = numba_internals.declare_function(module, kind, "name")
    assert numba_internals.declare_function(module, kind, "name") is first


def test_numba_holds_its_compiler_lock_while_it_loads_or_compiles():
    held = []

    class Checking(numba_internals.Cache):
        def load_overload(self, *_):
            held.append(global_compiler_lock.is_locked())

        save_overload = load_overload

    numba_internals.dispatcher(lambda: 1, cache=Checking())()
    assert held == [True, True]


def test_llvmlite_calls_wait_for_the_lock_that_a_fork_takes():
    other = threading.Thread(target=binding.get_process_triple)
    with binding.ffi.lib._lock:
        other.start()
        other.join(0.1)
        assert other.is_alive()
    other.join()


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def in_a_thread_that_lives_on(work):
    done, release = threading.Event(), threading.Event()
    threading.Thread(target=lambda: (work(), done.set(), release.wait(60))).start()
    assert done.wait(60)
    return release


def test_threadpoolctl_lets_another_thread_restore_the_limit():
    original = threadpool_limits(2, "blas")
    OpenBLASController.clear_controlling_thread()
    before, section = blas_threads(), serial_blas()
    release = in_a_thread_that_lives_on(section.__enter__)
    try:
        assert 1 in blas_threads()
        section.__exit__(None, None, None)
        assert blas_threads() == before == {2}
    finally:
        release.set()
        original.restore_original_limits()
        OpenBLASController.clear_controlling_thread()


def test_a_change_to_the_contract_starts_a_new_cache(tmp_path):
    for root in ("protos", "service"):
        shutil.copytree(ROOT / root, tmp_path, dirs_exist_ok=True)

    def edition():
        code = "from eigenframe.core.kernel_cache import edition; print(edition())"
        run = subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, capture_output=True)
        return run.stdout.decode().strip()

    assert edition() == kernel_cache.edition()
    options = tmp_path / "eigenframe/contract/analyses/normals.py"
    options.write_text(options.read_text().replace("DEFAULT_K = 20", "DEFAULT_K = 300"))
    assert edition() not in ("", kernel_cache.edition())


def test_a_whole_kernel_that_fails_to_load_is_compiled_again(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(kernel_cache, "_own_folder", lambda: tmp_path)
    monkeypatch.setattr(kernel_cache, "writable_folder", lambda: tmp_path)
    with monkeypatch.context() as damaging:
        damaging.setattr(numba_internals, "to_bytes", lambda _: b"not a kernel")
        jit.kernel(total)(np.ones(3))
    for _ in range(2):
        assert jit.kernel(total)(np.ones(3)) == 3
    assert caplog.text.count("could not be loaded") == 1


def test_a_kernel_that_another_user_wrote_is_not_loaded(tmp_path, monkeypatch):
    path = tmp_path / "kernel"
    path.write_bytes(hashlib.sha256(b"code").digest() + b"code")
    assert kernel_cache._read(path) == b"code"
    with monkeypatch.context() as foreign:
        foreign.setattr(os, "fstat", lambda _: SimpleNamespace(st_uid=os.geteuid() + 1))
        assert kernel_cache._read(path) is None
