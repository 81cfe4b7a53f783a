"""What a user would write instead of each command: `python scripts.py JOB INPUT [VALUE]`."""

import sys

job, source, *values = sys.argv[1:]
if job in ("fit", "project"):
    import pandas as pd
    from sklearn.decomposition import PCA

    table = pd.read_csv(source)
    model = PCA(int(values[0])).fit(table)
    if job == "project":
        pd.DataFrame(model.transform(table)).to_csv(f"{source}.out.csv")
    sys.exit()

import numpy as np  # noqa: E402
import open3d as o3d  # noqa: E402

if job == "segments":
    points = o3d.t.io.read_point_cloud(source).point
    for part in np.split(
        points.positions.numpy(), np.flatnonzero(np.diff(points.label.numpy().ravel())) + 1
    ):
        cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(part.astype(float)))
        print(cloud.get_oriented_bounding_box(robust=True))
    sys.exit()
cloud = o3d.io.read_point_cloud(source)
if job == "axes":
    print(cloud.get_oriented_bounding_box())
elif job == "tight":
    print(cloud.get_minimal_oriented_bounding_box())
elif job == "voxels":
    o3d.io.write_point_cloud(f"{source}.out.pcd", cloud.voxel_down_sample(float(values[0])))
else:
    search = o3d.geometry.KDTreeSearchParamKNN(20)
    if job == "radius":
        search = o3d.geometry.KDTreeSearchParamRadius(float(values[0]))
    (cloud.estimate_covariances if job == "covariances" else cloud.estimate_normals)(search)
    o3d.io.write_point_cloud(f"{source}.out.pcd", cloud)
