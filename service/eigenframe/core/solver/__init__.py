"""The one solver: mergeable moments in, ordered variances and components out.

| Job                                   | Module                                        |
| moments, and merging them             | `moments`, whose rows `packed` lays out       |
| the same in one pass                  | `sums` for points, `summary` for any matrix   |
| a factor in their place, for a stream | `running`                                     |
| a matrix's rows, a block at a time    | `centred`, and `spread` if they lie elsewhere |
| the products of such a block          | `products`                                    |
| choosing a method                     | `methods`                                     |
| decomposing                           | `decompose`, `closed_form`, `krylov`          |
| many packets of 3x3 at once           | `batched`                                     |
| what is zero, or needs a second pass  | `resolution`                                  |
| order and sign                        | `settle`                                      |
"""
