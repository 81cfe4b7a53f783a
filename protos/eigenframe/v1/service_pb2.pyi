from eigenframe.v1 import features_pb2 as _features_pb2
from eigenframe.v1 import info_pb2 as _info_pb2
from eigenframe.v1 import localizability_pb2 as _localizability_pb2
from eigenframe.v1 import matrices_pb2 as _matrices_pb2
from eigenframe.v1 import normals_pb2 as _normals_pb2
from eigenframe.v1 import poses_pb2 as _poses_pb2
from eigenframe.v1 import shared_memory_pb2 as _shared_memory_pb2
from eigenframe.v1 import stream_pb2 as _stream_pb2
from eigenframe.v1 import voxels_pb2 as _voxels_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
