"""A small cloud in each encoding of PCD and PLY, and as PTX."""

import struct

import lzf
import numpy as np

POINTS = np.array([[1.5, 2, 3], [4, -5.25, 6], [7, 8, 9]], np.float32)
ROWS = b"1.5 2 3\n4 -5.25 6\n7 8 9\n"
PCD = b"VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 3\nHEIGHT 1\nPOINTS 3\nDATA %s\n"
PLY = (
    b"ply\nformat %s 1.0\nelement vertex 3\n"
    + b"".join(b"property float %c\n" % axis for axis in b"xyz")
    + b"end_header\n"
)
_BLOCK = lzf.compress(POINTS.T.tobytes(), 100)
FACES = b"element face 2\nproperty list uchar int vertex_indices\nelement vertex"
SAMPLES = {
    "ascii.pcd": PCD % b"ascii" + ROWS,
    "binary.pcd": PCD % b"binary" + POINTS.tobytes(),
    "compressed.pcd": PCD % b"binary_compressed" + struct.pack("<II", len(_BLOCK), 36) + _BLOCK,
    "ascii.ply": PLY % b"ascii" + ROWS,
    "little.ply": PLY % b"binary_little_endian" + POINTS.tobytes(),
    "big.ply": PLY % b"binary_big_endian" + POINTS.astype(">f4").tobytes(),
    "faces_first.ply": (PLY % b"binary_little_endian").replace(b"element vertex", FACES)
    + struct.pack("<B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 0)
    + POINTS.tobytes(),
}

PTX = b"""2
2
10 20 30
0 1 0
-1 0 0
0 0 1
0 1 0 0
-1 0 0 0
0 0 1 0
10 20 30 1
1.5 2 3 0.25 255 0 7
0 0 0 0.5 0 0 0
4 -5.25 6 0.75 1 2 3
7 8 9 1 4 5 6
"""
"""POINTS and a ray with no return, from a scanner that is turned a quarter about z and moved."""
