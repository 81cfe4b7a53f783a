"""Plain PCA of the usable pixels in a square around each one, with no tree.

| Step                                                   | Module    |
| reading a tile of a depth image or an organised cloud  | `pixels`  |
| summing each square, at one cost for any side         | `sliding` |
| cutting the image into tiles, and solving each         | `tiles`   |
"""
