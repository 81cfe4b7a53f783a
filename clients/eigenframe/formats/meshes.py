"""The vertices of OBJ, STL, OFF and glTF, through trimesh.

The library forgives much that would give wrong points, so each format is checked around it.
"""

import json
import re
import struct
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.formats import colours
from eigenframe.formats.delimited.encoding import as_utf8
from eigenframe.formats.files import library_errors
from eigenframe.formats.reading import Reading
from eigenframe.formats.unpacking import check_unpacked

with needs_extra("formats", "Reading a mesh"):
    import trimesh
    from trimesh.exchange import obj, off, stl

_OBJ_VERTEX = re.compile(rb"^[ \t]*v[ \t]+([^#\n]*)", re.MULTILINE)
_GLB_HEADER = struct.Struct("<12xI4x")
"""It ends in the length and the kind of the JSON that follows."""
_GLTF_MODES = (0, 1, 4, 5)
"""Points, lines, triangles and strips of triangles. The library passes over loops and fans."""
_PACKING_EXTENSIONS = re.compile("draco|meshopt|mesh_quantization|gpu_instancing")


def read_obj(file: BinaryIO, reading: Reading) -> Cloud:
    """Given the faces too, the library would reorder, repeat and drop vertices to suit them."""
    rows = _OBJ_VERTEX.findall(_text(file.read(), reading).replace(b"\\\n", b" "))
    _require_vertices(len(rows), "OBJ")
    if min(len(row.split()) for row in rows) < 3:
        raise FileError("the file is truncated or damaged: a vertex has under three coordinates")
    with library_errors("OBJ file"):
        loaded = obj.load_obj(BytesIO(b"\nv ".join([b"", *rows])), skip_materials=True)
    channels = zip(colours.CHANNELS, np.transpose(loaded.get("vertex_colors", [])), strict=False)
    return Cloud(loaded["vertices"], colours.in_8_bits(dict(channels)), keep_zeros=True)


def read_off(file: BinaryIO, reading: Reading) -> Cloud:
    text = re.sub(rb"#.*", b"", _text(file.read(), reading))
    with library_errors("OFF file"):
        return Cloud(off.load_off(BytesIO(text))["vertices"], keep_zeros=True)


def read_stl(file: BinaryIO, reading: Reading) -> Cloud:
    data = file.read()
    with library_errors("STL file"):
        try:
            loaded = stl.load_stl_binary(BytesIO(data))
        except stl.HeaderError:
            loaded = stl.load_stl_ascii(BytesIO(_whole_solids(data, reading)))
    solids = [solid["vertices"] for solid in loaded.get("geometry", {"": loaded}).values()]
    _require_vertices(len(solids), "STL")
    return Cloud(_each_once(np.concatenate(solids)), keep_zeros=True)


def read_gltf(file: BinaryIO, _: Reading) -> Cloud:
    """The default scene, with each mesh placed by its nodes. Its y stays up."""
    data = file.read()
    is_binary = data.startswith(b"glTF")
    with library_errors("glTF file"), np.errstate(all="ignore"):
        start = _GLB_HEADER.size
        tree = data[start : start + _GLB_HEADER.unpack_from(data)[0]] if is_binary else data
        _require_plain_positions(json.loads(tree))
        scene = trimesh.load_scene(
            BytesIO(data),
            "glb" if is_binary else "gltf",
            resolver=_Buffers(str(Path(file.name).absolute())),
            process=False,
            skip_materials=True,
        )
        points = _placed(scene)
    return Cloud(points, keep_zeros=True)


class _Buffers(trimesh.resolvers.FilePathResolver):  # type: ignore[misc]
    """The files that a glTF names, which must lie in its own folder or below."""

    def get(self, name: str) -> bytes:
        path = Path(self.absolute(unquote(name)))
        if not path.is_file():
            raise FileError(f"its vertices are in {name[:80]!r}, which is not beside it")
        return path.read_bytes()


def _text(data: bytes, reading: Reading) -> bytes:
    return as_utf8(data, reading.encoding).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _require_vertices(count: int, kind: str) -> None:
    if not count:
        raise FileError(f"there is no vertex in it: it is empty, damaged, or no {kind} file")


def _whole_solids(data: bytes, reading: Reading) -> bytes:
    """The text of an STL file. The library would pass over a solid that has no end."""
    is_text = b"endsolid" in data.replace(b"\0", b"").lower()  # UTF-16 has zeros between.
    text = _text(data, reading).lower() if is_text else b""
    if not is_text or b"vertex" in text.rpartition(b"endsolid")[2].partition(b"\n")[2]:
        raise FileError(
            "the file is truncated, or no STL file: it has neither the length that a binary "
            "header claims, nor text that ends in 'endsolid'"
        )
    return text


def _each_once(corners: Array) -> Array:
    """In order. A corner that is stored for each of its faces would crowd out real neighbours."""
    rows = np.ascontiguousarray(corners + 0.0)  # Adding 0 turns -0 into 0.
    _, firsts = np.unique(rows.view(f"V{3 * rows.itemsize}"), return_index=True)
    return np.asarray(rows[np.sort(firsts)])


def _require_plain_positions(tree: Any) -> None:
    """The library gives zeros or nothing for positions that it cannot decode."""
    used = [*tree.get("extensionsRequired", ()), *tree.get("extensionsUsed", ())]
    advice = "which is not read; export it as plain triangles or points, with no compression"
    for extension in filter(_PACKING_EXTENSIONS.search, used):
        raise FileError(f"its vertices are packed by {extension[:80]!r}, {advice}")
    for mesh in tree.get("meshes", ()):
        for primitive in mesh["primitives"]:
            positions = tree["accessors"][primitive["attributes"]["POSITION"]]
            if "sparse" in positions or "bufferView" not in positions:
                raise FileError(f"a mesh has sparse positions, {advice}")
            if primitive.get("mode", 0) not in _GLTF_MODES:
                raise FileError(f"a mesh is drawn as a loop, a strip of lines or a fan, {advice}")


def _placed(scene: Any) -> Array:
    """The vertices of every instance of each mesh, in the order of the meshes."""
    vertices = {
        name: _each_once(mesh.vertices) if hasattr(mesh, "faces") else mesh.vertices
        for name, mesh in scene.geometry.items()
    }
    nodes = scene.graph.geometry_nodes
    instances = [(name, node) for name in vertices for node in nodes.get(name, ())]
    _require_vertices(len(instances), "glTF")
    stored = sum(points.nbytes for points in vertices.values())
    check_unpacked(sum(vertices[name].nbytes for name, _ in instances), stored)
    matrices = ((vertices[name], scene.graph[node][0]) for name, node in instances)
    return np.concatenate([points @ m[:3, :3].T + m[:3, 3] for points, m in matrices])
