"""One tetrahedron in each format of mesh, written by hand."""

import base64
import json
import struct

import numpy as np

CORNERS = np.array([[0, 0, 0], [1.5, 0, 0], [0, -2.25, 0], [0.5, 0.5, 3]], np.float32)
FACES = np.array([[0, 1, 2], [3, 1, 0], [3, 2, 1], [3, 0, 2]])
TRIANGLES = CORNERS[FACES]


def lines(start, rows):
    return "".join(f"{start}{' '.join(map(str, row))}\n" for row in rows)


def gltf_tree(uri=None, **changes):
    """Its triangles share no vertices, as where faces are shaded flat."""
    positions = {"bufferView": 0, "componentType": 5126, "count": 12, "type": "VEC3"}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [positions],
        "bufferViews": [{"buffer": 0, "byteLength": TRIANGLES.nbytes}],
        "buffers": [{"byteLength": TRIANGLES.nbytes} | ({"uri": uri} if uri else {})],
    } | changes


def gltf(uri=None, **changes):
    inside = "data:application/octet-stream;base64," + base64.b64encode(TRIANGLES).decode()
    return json.dumps(gltf_tree(uri or inside, **changes)).encode()


def glb():
    tree = json.dumps(gltf_tree()).encode()
    tree += b" " * (-len(tree) % 4)
    chunks = struct.pack("<I4s", len(tree), b"JSON") + tree
    chunks += struct.pack("<I4s", TRIANGLES.nbytes, b"BIN") + TRIANGLES.tobytes()
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


_FACETS = "".join(
    f"facet normal 0 0 0\nouter loop\n{lines('vertex ', corners)}endloop\nendfacet\n"
    for corners in TRIANGLES
)
MESHES = {
    "a.obj": (lines("v ", CORNERS) + lines("f ", FACES + 1)).encode(),
    "a.off": ("OFF\n4 4 0\n" + lines("", CORNERS) + lines("3 ", FACES)).encode(),
    "ascii.stl": f"solid a\n{_FACETS}endsolid a\n".encode(),
    "binary.stl": struct.pack("<80sI", b"solid, as some binary files begin", 4)
    + b"".join(struct.pack("<12x9f2x", *corners.ravel()) for corners in TRIANGLES),
    "a.gltf": gltf(),
    "a.glb": glb(),
}
