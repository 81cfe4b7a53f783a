from typing import NamedTuple
from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import where
from eigenframe.core.simd.vectors import *
from eigenframe.core.solver.closed_form import largest_entry_positive
class Facing(NamedTuple):
    target: tuple
    pull: float
def choose_facing(cloud, options, tree):
    return "up", None, Facing((0.,0.,1.),0.)
@inline
def face(normal, points, facing):
    normal = largest_entry_positive(normal)
    toward = minus(facing.target, scaled(points, facing.pull))
    along = dot(normal, toward)
    return scaled(normal, where((along < 0.0) & (along * along > 1e-12 * dot(toward, toward)), -1.0, 1.0))
