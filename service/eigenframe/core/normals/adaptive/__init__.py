"""Normals that adapt to each point: a vote among the planes around it, weighed by a small network.

    patches, ../own_fits   the planes, from five points to thousands
    ballot                 those that one leaf chooses among
    inputs, levels         what the network is shown of them
    weighing, vote         the network, and the vote that it weighs
    weights, sheet         its weights, and its working memory

Planes that are not centred on the point take part too, so beside an edge one that lies wholly on
the point's own side can win.
"""
