"""Each analysis is declared once, and every way in follows that declaration."""

import dataclasses
import inspect
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe import batch
from eigenframe.client import Client, Cloud, InvalidInput
from eigenframe.contract.analyses import declared_analyses
from eigenframe.contract.options import Options
from eigenframe.formats import read_cloud, write_cloud
from eigenframe.wire.calls import CALLS
from support.shapes import skewed

ANALYSES = declared_analyses()
HALF_TURN = np.diag([1.0, -1, -1])
each_analysis = pytest.mark.parametrize("name", ANALYSES)


def offered(name):
    return {n: option for n, option in ANALYSES[name].declared().items() if option.help}


def required(name):
    return {"labels": "part"} if name == "segments" else {}


@pytest.fixture
def cloud(rng):
    points = np.r_[skewed(rng, 600), np.zeros((40, 3))]
    return Cloud(points, {"part": np.arange(640) % 2})


@each_analysis
def test_a_method_has_the_fields_and_their_defaults(name):
    _, _, *parameters, timeout = inspect.signature(getattr(Client, name)).parameters.values()
    defaults = {p.name: None if p.default is p.empty else p.default for p in parameters}
    assert defaults == {n: option.default for n, option in offered(name).items()}
    assert timeout.name == "timeout"


@each_analysis
def test_a_method_passes_every_option_on(monkeypatch, name):
    monkeypatch.setattr(ANALYSES[name], "__post_init__", lambda _: None)
    monkeypatch.setattr(Client, "analyse", lambda _, cloud, options, timeout: options)
    marks = {option: object() for option in offered(name)}
    assert vars(getattr(Client(), name)(None, **marks)).items() >= marks.items()


@each_analysis
def test_the_messages_have_the_fields(name):
    call = CALLS[name]
    settled_by_the_client = {"keep_withheld"}
    options = set(call.options.declared()) - settled_by_the_client
    assert set(call.request.DESCRIPTOR.fields_by_name) == options | {"cloud"}
    results = {field.name for field in dataclasses.fields(call.result)}
    in_the_header = {"frame_id", "stamp", "sequence"}
    assert set(call.response.DESCRIPTOR.fields_by_name) == results - in_the_header | {"header"}


@each_analysis
def test_arrays_have_their_declared_shapes_and_size(ef, cloud, name):
    kind = ANALYSES[name].result
    for outputs in [(), *((output,) for output in kind.output_names())]:
        asked = {"outputs": outputs} if kind.output_names() else {}
        result = getattr(ef, name)(cloud, **required(name), **asked)
        arrays = {n: a for n in kind.declared() if (a := getattr(result, n)) is not None}
        if name == "features":  # Its shapes are declared for one scale.
            arrays = {field: array[:, 0] for field, array in arrays.items()}
        for field, array in arrays.items():
            assert (array.shape[1:], array.dtype) == kind.declared()[field][:2]
        assert sum(array[0].nbytes for array in arrays.values()) == kind.row_bytes(outputs)


@each_analysis
def test_a_stream_takes_keep_zeros_for_each_analysis(ef, cloud, name):
    other = "voxels" if name == "axes" else "axes"
    (frame,) = ef.stream([cloud], **{name: {**required(name), "keep_zeros": True}, other: True})
    assert (getattr(frame, name).missing, getattr(frame, other).missing) == (0, 40)
    (frame,) = ef.stream([cloud], keep_zeros=True, **{name: required(name), other: True})
    assert (getattr(frame, name).missing, getattr(frame, other).missing) == (0, 0)


def test_a_stream_takes_every_form_of_reference(ef, cloud):
    axes, segments = ef.axes(cloud), ef.segments(cloud, "part")
    axes.rotation = axes.rotation @ HALF_TURN
    segments.rotation = segments.rotation @ HALF_TURN
    for reference in (axes, axes.rotation):
        (frame,) = ef.stream([cloud], axes={"reference": reference})
        assert_allclose(frame.axes.rotation, axes.rotation, atol=1e-12)
    for reference in (segments, segments.rotation, dict(enumerate(segments.rotation))):
        (frame,) = ef.stream([cloud], segments={"labels": "part", "reference": reference})
        assert_allclose(frame.segments.rotation, segments.rotation, atol=1e-12)
    assert frame.axes is None


def test_a_stream_takes_any_cloud_as_queries(ef, cloud):
    (frame,) = ef.stream([cloud], normals={"queries": Cloud(cloud.points[:7])})
    assert_array_equal(frame.normals.normals, ef.normals(cloud, queries=cloud.points[:7]).normals)


@pytest.mark.parametrize(
    ("command", "name", "left_out"),
    [
        *((name, name, ()) for name in ANALYSES),
        ("tiles", "normals", ["queries", "window"]),
        ("tiles", "features", []),
        ("ros", "normals", ["queries"]),
        *(("ros", name, ()) for name in ("axes", "voxels", "segments")),
        ("ros", "localizability", ["normals"]),
    ],
)
def test_a_command_has_a_flag_for_each_option(run, capsys, command, name, left_out):
    with pytest.raises(SystemExit):
        run(command, "--help")
    words = capsys.readouterr().out.split()
    for option in offered(name).keys() - left_out:
        assert ("-k" if option == "k" else "--" + option.replace("_", "-")) in words


@pytest.mark.parametrize("command", ["axes", "axes --merge", "segments --labels part"])
def test_a_command_takes_a_reference_and_ddof(run, tmp_path, cloud, command):
    write_cloud(tmp_path / "a.pcd", cloud)
    first = json.loads(run(*command.split(), "a.pcd", "--json").out)
    turned = np.array(first["rotation"]) @ HALF_TURN
    np.save(tmp_path / "r.npy", turned)
    lines = [json.dumps(first), json.dumps({**first, "rotation": turned.tolist()})]
    (tmp_path / "r.json").write_text("\n".join(lines))
    for file in ("r.npy", "r.json"):
        said = run(*command.split(), "a.pcd", "--json", "--reference", file, "--ddof", 0).out
        second, count = json.loads(said), np.array(first["count"])[..., None]
        assert_allclose(second["rotation"], turned, atol=1e-12)
        assert_allclose(second["eigenvalues"], first["eigenvalues"] * (count - 1) / count)
    (tmp_path / "r.json").write_text("{")
    assert "r.json" in run(*command.split(), "a.pcd", "--reference", "r.json", status=1).err


def test_the_voxels_command_takes_outputs(run, tmp_path, cloud):
    write_cloud(tmp_path / "a.pcd", cloud)
    for flags, fields in (
        (["--means-only"], ["count"]),
        (["--outputs", "covariances"], ["count", "covariances"]),
    ):
        run("voxels", "a.pcd", "-o", "b.pcd", *flags)
        assert list(read_cloud(tmp_path / "b.pcd").fields) == fields


def test_batch_jobs_name_an_option_that_they_lack(tmp_path, cloud):
    write_cloud(path := tmp_path / "a.pcd", cloud)
    for options, cause in (({"kk": 9}, "'kk'"), ({"queries": cloud}, "no queries")):
        with pytest.raises(InvalidInput, match=cause):
            batch.tiles(path, tmp_path / "out", **options)
    with pytest.raises(InvalidInput, match="tight"):
        batch.axes(path, box="tight")
    with pytest.raises(InvalidInput, match="trim"):
        batch.axes(path, trim=0.01)


def test_only_an_option_whose_default_is_none_may_be_none():
    assert Options(keep_zeros=None).keep_zeros is None
    with pytest.raises(InvalidInput, match="box must"):
        ANALYSES["axes"](box=None)
