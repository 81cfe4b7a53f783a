"""Plain PCA of the usable pixels in a square around each one, with no tree.

| Job                                            | Module    |
| cutting the image into tiles                   | `layout`  |
| reading a depth image or an organised cloud    | `pixels`  |
| sums of runs, at one cost for any length       | `sliding` |
| each tile's sums along its rows                | `tiles`   |
| those down its columns, and the fits from them | `strips`  |
"""
