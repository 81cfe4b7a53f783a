"""The manual's links resolve and its examples run."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import json_format
from PIL import Image

from eigenframe.formats import write_cloud
from eigenframe.v1 import poses_pb2, service_pb2_grpc
from support import ROOT
from support.bags import write_bag
from support.messages import connect
from support.shapes import skewed, turning_box

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_A_SERVER_OR_WINDOW = re.compile(r"eigenframe (serve|health|view(?!.*--screenshot))")
"""These, and the lines that start other programs, have tests of their own."""


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_python_runs(page, tmp_path, monkeypatch):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)", page.read_text()):
        assert (page.parent / link).exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / link).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
    monkeypatch.chdir(tmp_path)
    exec(blocks(page, "python"), {})


def test_commands_run(o3d, tmp_path, rng):
    frames = turning_box(rng, 3, 10)
    (tmp_path / "survey").mkdir()
    for name, points in zip(("scan.pcd", "survey/a.laz", "survey/b.laz"), frames, strict=True):
        write_cloud(tmp_path / name, points)
    write_bag(tmp_path / "run", {"/points": frames}, "MCAP").joinpath("run.mcap").rename(
        tmp_path / "run.mcap"
    )
    Image.fromarray(np.full((48, 64), 1500, np.uint16)).save(tmp_path / "depth.png")
    for name in ("table", "cars", "new_cars", "monday", "tuesday"):
        np.savetxt(
            tmp_path / f"{name}.csv", skewed(rng, 30), delimiter=",", header="a,b,c", comments=""
        )
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    lines = [
        line
        for page in PAGES
        for line in blocks(page, "sh").splitlines()
        if line.startswith("eigenframe ")
    ]
    assert len(lines) > 10
    for line in lines:
        if not NEEDS_A_SERVER_OR_WINDOW.match(line):
            subprocess.run(line, shell=True, cwd=tmp_path, env=env, check=True, timeout=240)


def test_the_grpcurl_request(address):
    *_, text, _, method = shlex.split(blocks(ROOT / "docs/grpc.md", "sh"))
    with connect(address) as channel:
        call = getattr(service_pb2_grpc.EigenframeServiceStub(channel), method.partition("/")[2])
        reply = call(json_format.Parse(text, poses_pb2.AxesRequest()))
    assert (reply.rank, reply.centroid.x) == (2, pytest.approx(1 / 3))
