"""What `make train` runs: simulated clouds with true normals, and the fitting of the vote to them.

solids, worlds, objects   what there is to see
sensors                   how it is seen
clouds                    the mix of both that is trained on, each cloud from its own seed
examples                  leaves of those clouds, with the candidate planes that the product finds
network, pairs, fitting   the vote in PyTorch, and its training
"""
