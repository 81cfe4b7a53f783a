import gc
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trustme

from eigenframe.cli import main
from eigenframe.client import Client
from eigenframe.formats import read_cloud
from support.servers import EIGENFRAME, local_cluster, running_server

os.environ.pop("EIGENFRAME_SERVER", None)
NO_DATA = "EIGENFRAME_TEST_DATA does not name a folder of real scans"
pytest.register_assert_rewrite("support.poses")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")
    parser.addoption("--embedded-only", action="store_true", help="skip what needs the server")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(NO_DATA in report.longrepr[-1] for report in skipped):
        terminalreporter.write_line(f"{count} cases did not run: {NO_DATA}.", yellow=True)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests fail this run.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def address(pytestconfig):
    if pytestconfig.getoption("--embedded-only"):
        pytest.skip("it needs the server")
    with running_server() as (address, _):
        yield address


@pytest.fixture(scope="session")
def remote(address):
    with Client(address) as client:
        yield client


@pytest.fixture(scope="session")
def plain(address):
    """gRPC carries its calls, as it does for a server on another machine."""
    with Client(address, shared_memory=False) as client:
        yield client


@pytest.fixture(scope="session")
def embedded():
    return Client()


@pytest.fixture(scope="session", params=["embedded", "remote"])
def ef(request):
    """Each test that takes this runs once in-process and once through a real server."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as cluster:
        yield cluster


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("EIGENFRAME_TEST_DATA")):
        pytest.skip(NO_DATA)
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def o3d():
    return pytest.importorskip("open3d", exc_type=ImportError)


@pytest.fixture(scope="session")
def needs():
    def needs(*programs):
        if absent := [name for name in programs if not shutil.which(name)]:
            pytest.skip(f"{', '.join(absent)} must be installed")

    return needs


@pytest.fixture
def pems(tmp_path):
    ours, other = trustme.CA(), trustme.CA()
    blobs = {"ca": ours.cert_pem, "other": other.cert_pem}
    for name, issued in {
        "server": ours.issue_cert("127.0.0.1"),
        "client": ours.issue_cert("robot.invalid"),
        "stranger": other.issue_cert("robot.invalid"),
    }.items():
        blobs |= {name: issued.cert_chain_pems[0], f"{name}-key": issued.private_key_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return {name: tmp_path / name for name in blobs}


@pytest.fixture
def read(tmp_path):
    """Saves bytes under a name, and reads them as a cloud."""

    def read(name, content, **options):
        (tmp_path / name).write_bytes(content)
        return read_cloud(tmp_path / name, **options)

    return read


@pytest.fixture
def cli(tmp_path):
    """Runs the command in an empty folder, with no display."""

    def run(*arguments, status=0, **variables):
        env = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
        done = subprocess.run(
            [*EIGENFRAME, *map(str, arguments)],
            cwd=tmp_path,
            env={**env, **variables},
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Like `cli`, in this process, which saves a second a call. Returns what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        thresholds = gc.get_threshold()
        returned = main(list(map(str, arguments)))
        gc.set_threshold(*thresholds)
        printed = capsys.readouterr()
        assert status in (returned, None), printed.err
        return printed

    return run
