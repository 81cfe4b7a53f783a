"""Seeded damage to every parser. `make fuzz` runs it for minutes, and test_fuzz.py briefly."""

import io
import re
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from eigenframe.client import Cloud, InvalidInput
from eigenframe.formats import read_cloud, write_cloud
from eigenframe.v1 import cloud_pb2
from eigenframe.wire.values import parse
from support.bags import write_bag
from support.meshes import MESHES
from support.messages import forwarded
from support.small_files import POINTS, PTX, ROWS, SAMPLES
from support.surveys import OREGON, geo_keys, write_las
from support.text_files import SAVED

WORDS = [b"", b"0", b"-1", b"4294967295", b"9" * 18, b"1e999", b"nan", b"\n", b"\r", b"\xff" * 4]
WORDS += [b"\xff\xff\xff\x7f", *(bytes([mark]) for mark in b' ,;"#_x\0\xc3')]


def seeds(folder):
    cloud = Cloud(POINTS, {"ring": np.arange(3, dtype="u2")}, crs="EPSG:32632")
    written = {}
    for name in ("a.las", "a.laz", "a.npy", "a.csv"):
        write_cloud(folder / name, cloud)
        written[name] = (folder / name).read_bytes()
    keys = geo_keys(OREGON | {4096: 5703, 4099: 9002})
    written["keys.las"] = write_las(folder / "keys.las", POINTS, keys).read_bytes()
    written["a.bag"] = write_bag(folder / "a.bag", {"/top": [POINTS]}).read_bytes()
    written["a.mcap"] = (
        write_bag(folder / "m", {"/top": [POINTS]}, "MCAP") / "m.mcap"
    ).read_bytes()
    with_list = SAMPLES["ascii.ply"].replace(b"end_", b"property list uchar int ids\nend_")
    written["list.ply"] = with_list.replace(ROWS, ROWS.replace(b"\n", b" 2 7 8\n"))
    np.save(plain := io.BytesIO(), POINTS)
    return SAMPLES | MESHES | written | {
        "a.ptx": PTX,
        "plain.npy": plain.getvalue(),
        "a.xyz": SAVED["CloudCompare"][:300].encode(),
        "a.txt": SAVED["a survey"][:300].encode(),
        "a.pts": b"2\n1 2 3 4\n5 6 7 8\n1\n1 1 1 1\n",
        "a.bin": np.arange(64, dtype="<f4").tobytes(),
        "message": forwarded(np.ones((8, 3), "f4")).SerializeToString(),
    }  # fmt: skip


def damaged(rng, whole):
    data = bytearray(whole)
    for _ in range(rng.integers(1, 4)):
        at, word = int(rng.integers(len(data) + 1)), WORDS[rng.integers(len(WORDS))]
        match rng.integers(8):
            case 0:
                data[at:] = b""
            case 1:
                data[at:at] = data[rng.integers(len(data) + 1) :][:40]
            case 2 | 3:
                data[at : at + len(word)] = word
            case 4 | 5 if tokens := list(re.finditer(rb"\w+", bytes(data))):
                data[slice(*tokens[at % len(tokens)].span())] = word
            case _:
                data[at : at + 1] = rng.bytes(1)
    return bytes(data)


def outcomes(folder, name, whole, rng, count):
    """How many were read and refused. Anything else raises, and leaves the input in `folder`."""
    tally = Counter()
    for _ in range(count):
        (folder / name).write_bytes(data := damaged(rng, whole))
        try:
            if name == "message":
                cloud = Cloud.from_pointcloud2(parse(cloud_pb2.PointCloud, data))
            else:
                cloud = read_cloud(folder / name)
        except InvalidInput:
            tally["refused"] += 1
        else:
            cloud.points.copy()  # Touches every byte that a view claims.
            tally["read"] += 1
    return tally


if __name__ == "__main__":
    minutes, seed = float(sys.argv[1]), int(sys.argv[2])
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
    folder, rng, end = (
        Path(tempfile.mkdtemp()),
        np.random.default_rng(seed),
        time.time() + 60 * minutes,
    )
    print(f"Seed {seed}. A failing input stays in {folder}.")
    tallies = {item: Counter() for item in seeds(folder).items()}
    while time.time() < end:
        for (name, whole), tally in tallies.items():
            tally.update(outcomes(folder, name, whole, rng, 100))
    for (name, _), tally in tallies.items():
        print(f"{name}: {tally['read']:,} read, {tally['refused']:,} refused")
