"""What `make train` runs: simulated clouds with true normals, and the fitting of the vote to them.

solids, worlds, objects             what there is to see
lattices, slender                   more of it: exact, long or thin
sensors                             how it is seen
clouds                              the mix that is trained on, each cloud from its own seed
examples, images                    parts of those clouds, with the product's ballots for them
network, steps                      the vote in PyTorch
fitting, soap, recipes              its training
"""
