"""Normals or features of a cloud larger than memory, in four stages joined by files.

`index` sorts each input's points into blocks, `plan` cuts space into tiles, `tile` fits one, and
`output` writes an input again with its results. `job` runs them, and `analysis` says what is
fitted.
"""
