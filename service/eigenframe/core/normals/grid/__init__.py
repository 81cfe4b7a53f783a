"""The adaptive default for an organised cloud, whose neighbours need no tree.

| Step                                                       | Module      |
| whether the grid is one of neighbours                      | `detection` |
| which nearby pixels lie on this side of a depth step       | `stencils`  |
| cells and patches from blocks of pixels                    | `pyramid`   |
| own fits, and ballots for sixteen pixels of a block        | `ballots`   |
| voting where it is needed, and sharing the vote elsewhere  | `blocks`    |
"""
