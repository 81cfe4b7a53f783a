"""An outside CMake project uses the installed C++ library, and gets what Python's client gets."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, Features, Normals
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.wire.calls import CALLS
from support import cpp, oracle
from support.messages import pointcloud2
from support.servers import free_address, running_server
from support.shapes import TILT, box_surface, skewed, sphere, turning_box

COUNT = 600
_RNG = np.random.default_rng(5)
POINTS = (box_surface(_RNG, COUNT, (4, 2, 1)) @ TILT.T + (3, 1, 2)).astype("<f4")
POINTS[[5, 6]] = 0  # Missing returns, unless they are kept.
LARGE = skewed(_RNG, 150_000).astype("<f4")
DEPTH = _RNG.integers(900, 1000, (20, 32)).astype("<u2")
FIELDS = dict(zip(NORMAL_FIELDS, sphere(_RNG, COUNT).astype("<f4").T, strict=True))
FIELDS["label"] = (np.arange(COUNT) % 3).astype("<u4")
SIDEWAYS = np.array([1.0, 0.5, 0.2])
FLIPPED = TILT * (-1, -1, 1)
_BOXES = {"box": "upright", "up": SIDEWAYS, "ddof": 0, "keep_zeros": True, "trim": 0.02}

# Each option has a value that changes the result, so that one which does not travel is seen.
CASES = {
    **{name: (name, {}) for name in CALLS if name != "segments"},
    "upright": ("axes", _BOXES),
    "referred": ("axes", {"reference": FLIPPED}),
    "faces": ("axes", {"box": "faces"}),
    "by_field": ("segments", {"label_field": "label", **_BOXES}),
    "by_labels": (
        "segments",
        {
            "labels": np.arange(COUNT) % 4 - 1,
            "reference": np.array([FLIPPED, TILT]),
            "reference_labels": np.array([2, 0]),
        },
    ),
    "everything": (
        "normals",
        {"k": 12, "radius": 0.5, "outputs": list(Normals.output_names()), "keep_zeros": True},
    ),
    "facing": ("normals", {"queries": POINTS[:9] + SIDEWAYS, "viewpoint": SIDEWAYS, "outputs": []}),
    "upward": ("normals", {"window": 3, "up": SIDEWAYS}),
    "unsigned": ("normals", {"k": 10, "orient": "none"}),
    "scales": ("features", {"radius": [0.5, 1.0], "outputs": list(Features.output_names())}),
    "clearest": ("features", {"k": [8, 16, 32], "optimal": True, "keep_zeros": True}),
    "ndt": ("voxels", {"size": 1.5, "form": "ndt", "viewpoint": SIDEWAYS, "keep_zeros": True}),
    "raised": ("voxels", {"up": SIDEWAYS, "outputs": ["normals"]}),
    "plain": ("voxels", {"orient": "none"}),
    "weak": ("localizability", {"threshold": 0.5, "keep_zeros": True, "stored_normals": True}),
    "own_normals": (
        "localizability",
        {"normals": POINTS[::-1].copy(), "viewpoint": SIDEWAYS, "outputs": ["contributions"]},
    ),
}
STREAMED = {
    "axes": True,
    "segments": {"labels": "label"},
    "normals": {"k": 10},
    "features": {"k": [5, 10]},
    "voxels": True,
    "localizability": {"stored_normals": True},
}


def records(points):
    """As PclPoint holds them."""
    return np.rec.fromarrays([*points.astype("<f4").T, np.ones(COUNT, "<f4"), *FIELDS.values()])


@pytest.fixture(scope="module")
def built(needs, pytestconfig):
    needs("cmake", "c++", "protoc", "pkg-config")
    return cpp.build(pytestconfig.cache.mkdir("cpp"), CASES)


@pytest.fixture(params=["shared memory", "gRPC"])
def way(request, monkeypatch):
    if request.param == "gRPC":
        monkeypatch.setenv("PLAIN_GRPC", "1")
    return request.param


@pytest.fixture
def start(built, way, tmp_path):
    """Starts the user's program among its inputs."""
    cpp.save_arrays(tmp_path, CASES)
    inputs = {"points": POINTS, "records": records(POINTS), "large": LARGE, "depth": DEPTH}
    for name, array in inputs.items():
        array.tofile(tmp_path / name)
    (tmp_path / "message").write_bytes(pointcloud2(POINTS, order=">").data)

    @contextmanager
    def start(*arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with subprocess.Popen([built / "user/user", *arguments], cwd=tmp_path, **pipes) as program:
            try:
                yield program
            finally:
                program.kill()

    return start


@pytest.fixture
def user(start):
    """Runs it to its end. Returns what it has reported, by name."""

    def user(*arguments, lines=()):
        with start(*arguments) as program:
            return rest_of(program, lines)

    return user


def rest_of(program, lines=()):
    printed, _ = program.communicate("".join(f"{line}\n" for line in lines), timeout=240)
    assert program.returncode == 0
    return dict(map(parsed, printed.splitlines()))


def parsed(line):
    return json.loads(line) if line.startswith("[") else line.rstrip().split("\t")


def tell(program, *lines):
    """Returns the report that the last line asks for."""
    program.stdin.write("".join(f"{line}\n" for line in lines))
    return parsed(program.stdout.readline())[1]


def assert_same(reported, result, analysis="normals"):
    header = {"frame_id": result.frame_id, "stamp": result.stamp, "seq": result.sequence}
    assert reported["header"] == header
    assert reported["compute_seconds"] > 0
    for field in CALLS[analysis].response.DESCRIPTOR.fields:
        if field.name in ("header", "compute_seconds"):
            continue
        ours, expected = reported[field.name], getattr(result, field.name)
        if expected is None:
            assert not ours, field.name
        elif field.enum_type:
            assert field.enum_type.values_by_number[ours].name.endswith(f"_{expected.upper()}")
        else:
            assert_array_equal(numbers_in(ours), np.ravel(expected), field.name)


def numbers_in(value):
    if not isinstance(value, list | dict):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [number for item in items for number in numbers_in(item)]


def assert_same_frame(reported, frame):
    for analysis in CALLS:
        assert_same(reported[analysis], frame.results[analysis], analysis)


@pytest.mark.parametrize("analysis", CALLS)
def test_the_cases_set_every_field_of_each_request(analysis):
    used = {name for kind, options in CASES.values() if kind == analysis for name in options}
    assert used | {"cloud"} == set(CALLS[analysis].request.DESCRIPTOR.fields_by_name)


def test_every_option_and_result_matches_python(user, address, remote):
    reported = user("options", address)
    header = {"frame_id": "lidar", "stamp": 1_700_000_000_000_000_005, "sequence": 9}
    cloud = Cloud(POINTS, FIELDS, height=20, **header)
    for case, (analysis, options) in CASES.items():
        options = {"labels" if n == "label_field" else n: v for n, v in options.items()}
        if "reference_labels" in options:
            labels = options.pop("reference_labels").tolist()
            options["reference"] = dict(zip(labels, options["reference"], strict=True))
        assert_same(reported[case], getattr(remote, analysis)(cloud, **options), analysis)
    assert reported["info"] == remote.info()


def test_every_layout_matches_python(user, address, remote):
    message = Cloud.from_pointcloud2(pointcloud2(POINTS))
    intrinsics = [[50, 0, 15], [0, 50, 10], [0, 0, 1]]
    clouds = {
        **dict.fromkeys(["pointer", "columns", "rows", "transposed"], POINTS),
        **dict.fromkeys(["block", "vectors"], POINTS.astype(float)),
        "pcl": replace(message, viewpoint=(1, 2, 30), stamp=1_700_000_000_000_005_000),
        "ros1": message,
        "ros2": replace(message, sequence=0),
        "depth": Cloud.from_depth(DEPTH[:, :30], intrinsics, 0.002),
        "up": Cloud(POINTS, up=(0, -1, 0), keep_zeros=True),
        "scans": Cloud(POINTS, viewpoint=[(0, 0, 50), (0, 0, -50)], scan_sizes=[100, COUNT - 100]),
        "viewpoints": Cloud(POINTS, viewpoint=POINTS[:, [1, 2, 0]]),
        "planar": Cloud(np.c_[POINTS[:, :2], np.ones(COUNT, "f4")], planar=True),
    }
    reported = user("layouts", address)
    assert set(reported) == set(clouds)
    for name, cloud in clouds.items():
        assert_same(reported[name], remote.normals(cloud, k=10))


def test_errors_have_types_and_name_the_cause(user, address):
    reported = user("refusals", address)
    assert reported.pop("afterwards") == "none"
    assert reported.pop("late").startswith("DeadlineExceeded: no answer from")
    assert reported.pop("max_k").startswith("TooLarge: k is 5000")
    causes = {
        "short": "too short",
        "outside": "outside point_step",
        "overlap": "overlap",
        "datatype": "datatype 12",
        "row_step": "row_step is 48",
        "no z": "z",
        "empty": "empty",
        "stride": "in bytes",
        "sideways": "view_columns",
        "k": "k must",
        "timeout": "positive",
        "address": "HOST:PORT",
        "analyses": "at least one",
    }
    assert set(reported) == set(causes)
    for name, cause in causes.items():
        assert reported[name].startswith("InvalidInput: "), name
        assert cause in reported[name]
    assert user("connect", free_address())["outcome"].startswith("Unavailable: no server answers")


def test_threads_get_large_replies(user, address, remote, tmp_path):
    user("large", address)
    expected = remote.normals(LARGE, k=10, outputs=["covariances"]).covariances.tobytes()
    assert len(expected) > 4 << 20
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes() == expected


@pytest.mark.parametrize("way", ["shared memory"], indirect=True)
def test_mutual_tls(user, pems, tmp_path):
    flags = ["--tls-cert", pems["server"], "--tls-key", pems["server-key"]]
    with running_server(*flags, "--tls-client-ca", pems["ca"]) as (address, _):

        def outcome(*names):
            return user("connect", address, *(tmp_path / name for name in names))["outcome"]

        assert outcome("ca", "client", "client-key") == "none"
        assert "may ask for a client certificate" in outcome("ca")
        assert outcome("other", "client", "client-key").startswith("Unavailable")
        assert "not a PEM file" in outcome("absent")


@pytest.fixture
def frames(tmp_path, rng):
    """A box that turns so far that only continued poses follow it. Each is saved by its number."""
    turning = [points.astype("<f4") for points in turning_box(rng, 8, 40, COUNT)]
    for number, points in enumerate(turning):
        records(points).tofile(tmp_path / str(number))
    return [Cloud(points, FIELDS) for points in turning]


def test_a_replay_answers_every_frame_and_outlives_bad_ones(
    user, address, remote, frames, tmp_path
):
    (tmp_path / "empty").touch()
    records(POINTS * np.nan).tofile(tmp_path / "blind")
    first, empty, blind, *rest = user(
        "replay", address, lines=[0, "empty", "blind", *range(1, 8)]
    ).values()
    assert empty.startswith("InvalidInput")
    assert blind.startswith("InvalidInput")
    for reported, frame in zip([first, *rest], remote.stream(frames, **STREAMED), strict=True):
        assert_same_frame(reported, frame)


def test_streams_through_a_server_that_stalls_and_restarts(start, way, remote, frames, tmp_path):
    expected = list(remote.stream(frames, **STREAMED))
    address = f"unix:{tmp_path}/ef.sock"
    np.tile(records(POINTS), 500).tofile(tmp_path / "huge")
    with start("replay", address) as replay, start("live", address) as live:
        with running_server("--max-message-mib=4", listen=address) as (_, server):
            for number in range(4):
                assert_same_frame(tell(replay, number, "receive"), expected[number])
            has_region = "memfd:eigenframe" in Path(f"/proc/{replay.pid}/maps").read_text()
            assert has_region == (way == "shared memory")
            assert tell(live, "huge", "receive").startswith("TooLarge")
            assert tell(live, 0, "receive")["axes"]["count"] == COUNT
            server.send_signal(signal.SIGSTOP)
            assert not tell(live, *range(8), "poll") or tell(live, "receive") == "dropped"
            with start("hasty", address) as hasty:
                assert rest_of(hasty, [0])["0"].startswith("DeadlineExceeded")
            with start("replay", address) as abandoned:
                assert rest_of(abandoned, [0, 1, "abandon"]) == {}
            server.send_signal(signal.SIGCONT)
            *earlier, newest = rest_of(live).values()
            assert len(earlier) - earlier.count("dropped") <= 1
            assert newest["axes"]["count"] == COUNT
            server.kill()
            replay.stdin.write("4\n")
        with running_server(listen=address):
            later = rest_of(replay, range(5, 8))
    for reported, frame in zip(later.values(), expected[4:], strict=True):
        assert_same_frame(reported, frame)


def test_the_package_needs_neither_protobuf_nor_grpc_to_build_on(built):
    texts = [*built.glob("prefix/include/eigenframe/*"), *built.glob("prefix/**/*.cmake")]
    assert len(texts) > 5
    for path in texts:
        code = re.sub("//.*", "", path.read_text().lower())
        assert not any(name in code for name in ("protobuf", "grpc", ".pb.")), path


def test_the_manual_runs(built, address):
    printed = subprocess.check_output([built / "user/manual", address], text=True)
    assert printed.split() == ["1.00", "0", "1", "2"]


def test_the_example_prints_a_pose_and_normals(built, address, remote, tmp_path, rng):
    points = skewed(rng, 5000).astype("<f4")
    np.c_[points, points[:, 0]].tofile(tmp_path / "scan.bin")
    printed = subprocess.check_output([built / "library/send_scan", address, tmp_path / "scan.bin"])
    center, quaternion, *normals = (np.array(x.split()[1:], float) for x in printed.splitlines())
    assert_allclose(center, remote.axes(points).center, atol=1e-6)
    assert_allclose(quaternion, remote.axes(points).quaternion, atol=1e-6)
    assert (
        oracle.degrees_between(normals, oracle.fits(points, 20, rows=slice(5)).normals).max() < 0.05
    )
