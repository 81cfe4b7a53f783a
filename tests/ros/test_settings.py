"""The node's flags and parameters, with no ROS."""

from argparse import ArgumentParser

import pytest

from eigenframe.cli.node_settings import add_flags, settled
from eigenframe.client import InvalidInput


def settings(flags="", **parameters):
    add_flags(parser := ArgumentParser())
    dotted = {name.replace("__", "."): value for name, value in parameters.items()}
    return settled(parser.parse_args(flags.split()), dotted)


def test_a_flag_overrules_a_prefixed_parameter_which_overrules_a_plain_one():
    def k_of(*flags, **parameters):
        return settings(*flags, **parameters).analyses["normals"]["k"]

    assert (k_of(k=5), k_of(k=5, normals__k=6), k_of("-k 7", k=5, normals__k=6)) == (5, 6, 7)
    assert settings("--topic a", topic="b", wait=2).source.topic == "a"


def test_an_option_reaches_the_analyses_that_it_suits():
    chosen = settings(
        "--analyses normals,voxels,axes,segments --outputs planarity --up 0 1 0",
        labels="ring",
        segments__box="upright",
    ).analyses
    assert [name for name in chosen if chosen[name].get("up")] == ["normals", "voxels", "segments"]
    assert [name for name in chosen if "outputs" in chosen[name]] == ["normals"]


def test_values_as_launch_files_write_them():
    given = settings(analyses="voxels, normals", size="1e-1", voxels__outputs="", k="", server="")
    assert given.analyses["voxels"] == {"size": 0.1, "outputs": []}
    assert ("k" in given.analyses["normals"], given.connection.server) == (False, None)


def test_what_has_no_effect_is_named(caplog):
    settings("--size 1 -k 5", sensor_fram="a", voxels__form="ndt", box="tight")
    assert caplog.messages[-1].endswith("no effect: sensor_fram, size, voxels.form")


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"analyses": ["normal"]}, "each of analyses must be one of"),
        ({"analyses": []}, "at least one"),
        ({"analyses": "segments"}, "--labels"),
        ({"normals__kk": 5}, "each parameter of normals .* got 'kk'"),
        ({"sensor_frame": 5}, "sensor_frame must be a string"),
        ({"wait": "soon"}, "wait must be a positive"),
    ],
)
def test_refusals(parameters, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        settings(**parameters)


def test_a_parameter_overrules_the_environment(monkeypatch):
    monkeypatch.setenv("EIGENFRAME_SERVER", "127.0.0.1:1")
    assert settings().connection.server == "127.0.0.1:1"
    assert settings(server="127.0.0.1:2").connection.server == "127.0.0.1:2"
