"""Kernels suit themselves to the width of the processor's registers, so each width is checked."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from support import oracle
from support.oracle import degrees_between
from support.processors import NARROWER_X86
from support.shapes import lattice

SCRIPT = """
import numpy as np, eigenframe as ef
from eigenframe.core.simd.lanes import PART
result = ef.normals(np.load("points.npy"), k=20, orient="none", outputs=["neighbour_count"])
np.savez("result.npz", normals=result.normals, counts=result.neighbour_count, part=PART)
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 runs narrower code")
@pytest.mark.parametrize("bits", [pytest.param(128, marks=pytest.mark.slow), 256])
def test_narrower_registers_give_exact_normals(tmp_path, rng, bits):
    with_ties = lattice(30, 30) + 10
    points = np.vstack([rng.normal(size=(3000, 3)) * (1, 1, 0.2), with_ties]).astype(np.float32)
    np.save(tmp_path / "points.npy", points)
    environment = os.environ | NARROWER_X86[bits]
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)
    result, truth = np.load(tmp_path / "result.npz"), oracle.fits(points.astype(float), k=20)
    assert result["part"] == bits // 32
    assert (result["counts"] == 20).all()
    assert degrees_between(result["normals"], truth.normals)[truth.well_defined].max() < 0.05
