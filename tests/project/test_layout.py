"""Who may import whom."""

import ast
import re
import sys

import pytest

from support import ROOT

PACKAGES = sorted(path.parent for path in ROOT.glob("*/eigenframe/*/__init__.py"))
MAY_IMPORT = {
    "v1": {"google", "grpc"},
    "contract": {"numpy", "open3d", "scipy"},
    "wire": {"contract", "v1", "numpy", "google", "grpc"},
    "core": {"contract", "numpy", "numba", "llvmlite", "platformdirs", "threadpoolctl"},
    "server": {
        "contract",
        "v1",
        "wire",
        "core",
        "grpc",
        "grpc_health",
        "grpc_reflection",
        "prometheus_client",
        "numpy",
    },
    "batch": {"contract", "core", "formats", "numpy", "dask", "distributed", "filelock"},
    "client": {"contract", "v1", "wire", "core", "batch", "numpy", "grpc"},
    "formats": {
        "contract",
        "numpy",
        "lzf",
        "charset_normalizer",
        "zstandard",
        "lz4",
        "ruamel",
        "pyquaternion",
        "PIL",
        "cv2",
        "laspy",
        "lazrs",
        "pyproj",
        "pyarrow",
        "python_calamine",
        "pye57",
        "trimesh",
        "rosbags",
        "mcap",
    },
    "viz": {"contract", "formats", "numpy", "open3d", "matplotlib"},
    "samples": {"contract", "client", "formats", "viz", "numpy", "sklearn"},
    "estimators": {"contract", "client", "numpy", "sklearn"},
    "cli": {
        "__version__",
        "contract",
        "client",
        "formats",
        "viz",
        "samples",
        "server",
        "ros",
        "batch",
        "numpy",
        "tqdm",
    },
    "ros": {
        "formats",
        "contract",
        "client",
        "numpy",
        "rclpy",
        "rospy",
    },
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield (prefix + alias.name).removeprefix("eigenframe.").split(".")[0]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_imports(package):
    found = {name for path in package.rglob("*.py") for name in imports_of(path)}
    assert found - sys.stdlib_module_names - {package.name} <= MAY_IMPORT[package.name]


def test_the_roots_share_one_namespace():
    assert {package.name for package in PACKAGES} == set(MAY_IMPORT)
    assert list(ROOT.glob("*/eigenframe/__init__.py")) == [ROOT / "clients/eigenframe/__init__.py"]


def test_no_test_is_imported():
    imported = {name for path in ROOT.glob("tests/**/*.py") for name in imports_of(path)}
    folders = {path.parent.name for path in ROOT.glob("tests/*/test_*.py")}
    assert not {name for name in imported if name.startswith("test_")}
    for path in ROOT.glob("tests/**/*.py"):
        assert not re.search(rf"^\s*(from|import) ({'|'.join(folders)})\b", path.read_text(), re.M)
