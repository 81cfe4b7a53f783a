"""What voxels cost, if each point has one to itself."""

from eigenframe.contract import Cloud
from eigenframe.contract.analyses.voxels import Voxels, VoxelsOptions
from eigenframe.core.costs import Bill, Rate, gathered
from eigenframe.core.normals.cost import CONSISTENT_SIGN, may_join_signs, own_viewpoints

_VOXEL = Rate(30, 45)
_VOXEL_AXES = Rate(100, 150)
_VGICP_POINT = Rate(400, 40)
_VIEWPOINT_BYTES = 24


def cost(cloud: Cloud, options: VoxelsOptions) -> Bill:
    rates = [gathered(cloud.points.itemsize), _VOXEL, Rate(reply=Voxels.row_bytes(options.outputs))]
    rates += [rate._replace(reply=_VIEWPOINT_BYTES) for rate in own_viewpoints(cloud)]
    if options.outputs:
        stages = [_VOXEL_AXES, _VGICP_POINT] if options.form == "vgicp" else [_VOXEL_AXES]
        if "normals" in options.outputs and may_join_signs(cloud, options):
            stages = [*(stage._replace(memory=0) for stage in stages), CONSISTENT_SIGN]
        rates += stages
    return [(len(cloud), rate) for rate in rates]
