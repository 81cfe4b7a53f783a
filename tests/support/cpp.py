"""Builds the C++ library, and a program of its user's that names every field of the .proto files.

That part of the program is written from the descriptors, so it does not compile if one is absent.
"""

import json
import re
import shutil
import subprocess

import numpy as np

from eigenframe.v1 import cloud_pb2, info_pb2, normals_pb2, stream_pb2, types_pb2
from eigenframe.wire.calls import CALLS
from support import ROOT

_OTHERWISE_IN_A_VIEW = {
    "point_step": "fields[0].point_step",
    "row_step": "fields[0].row_step",
    "data": "fields[0].data",
    "is_dense": None,  # The server ignores it.
}


def build(folder, cases):
    """Returns the folder of the programs. What is unchanged since the last run is not compiled."""
    library, prefix, user = (folder / name for name in ("library", "prefix", "user"))
    shutil.rmtree(prefix, ignore_errors=True)
    _cmake("-S", ROOT / "clients/cpp", "-B", library, "-DCMAKE_BUILD_TYPE=None")
    _cmake("--build", library)
    _cmake("--install", library, "--prefix", prefix)
    user.mkdir(exist_ok=True)
    _update(user / "generated.h", "\n".join([*_enums(), *_printers(), *_cases(cases)]))
    _update(user / "manual.cc", _manual())
    _cmake("-S", ROOT / "tests/client/cpp_user", "-B", user, f"-DCMAKE_PREFIX_PATH={prefix}")
    _cmake("--build", user)
    return folder


def save_arrays(folder, cases):
    for case, (_, options) in cases.items():
        for name, value in options.items():
            if isinstance(value, np.ndarray):
                value.tofile(folder / f"{case}.{name}")


def _cmake(*arguments):
    subprocess.run(["cmake", *arguments], check=True)


def _update(path, text):
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def _manual():
    """The manual's examples, as one program that takes its server's address."""
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
    lines = "".join(blocks).replace('"127.0.0.1:50051"', "argv[1]").splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    body = [line for line in lines if line not in includes]
    return "\n".join([*includes, "int main(int, char** argv) {", *body, "}"])


def _constant(enum, name):
    return f"ef::{enum.name}::k{name.title().replace('_', '')}"


def _enums():
    messages = [m for call in CALLS.values() for m in (call.request, call.response)]
    used = {field.enum_type for message in messages for field in message.DESCRIPTOR.fields}
    enums = used - {None} | {normals_pb2.PointStatus.DESCRIPTOR}
    for enum in sorted(enums, key=lambda enum: enum.name):
        prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
        for value in enum.values[1:]:
            constant = _constant(enum, value.name.removeprefix(prefix))
            yield f"static_assert(static_cast<int>({constant}) == {value.number});"


def _printers():
    messages = [types_pb2.Quaternion, types_pb2.Plane, cloud_pb2.Header, info_pb2.InfoResponse]
    for message in [*messages, *(call.response for call in CALLS.values()), stream_pb2.Results]:
        struct = "ef::" + message.DESCRIPTOR.name.removesuffix("Response")
        names = [field.name for field in message.DESCRIPTOR.fields]
        members = ' + "," + '.join(f'R"("{name}":)" + json(value.{name})' for name in names)
        yield f"template <> struct Json<{struct}> {{"
        yield f"  static std::string of(const {struct}& value) {{"
        yield f'    return std::string("{{") + {members} + "}}";'
        yield "}};"
    for field in cloud_pb2.PointCloud.DESCRIPTOR.fields:
        if member := _OTHERWISE_IN_A_VIEW.get(field.name, field.name):
            yield f"static_assert(sizeof(ef::CloudView().{member}) > 0);"
    for field in cloud_pb2.DepthCamera.DESCRIPTOR.fields:
        yield f"static_assert(sizeof(ef::DepthCamera::{field.name}) > 0);"


def _cases(cases):
    yield "void run_cases(const ef::Client& client, const ef::CloudView& cloud) {"
    for case, (analysis, options) in cases.items():
        fields = CALLS[analysis].request.DESCRIPTOR.fields_by_name
        yield f"{{ ef::{analysis.title()}Options options;"
        for name, value in options.items():
            if isinstance(value, np.ndarray):
                yield f'  load(options.{name}, "{case}.{name}");'
            else:
                yield f"  options.{name} = {_literal(value, fields[name].enum_type)};"
        yield f'  report("{case}", client.{analysis}(cloud, options)); }}'
    yield "}"


def _literal(value, enum):
    if isinstance(value, list):
        return "{" + ", ".join(_literal(item, enum) for item in value) + "}"
    return _constant(enum, value) if enum else json.dumps(value)
