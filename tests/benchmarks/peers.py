"""Normals from the C++ libraries: array in, array out, index and conversions included."""

from functools import partial

import numpy as np
import open3d as o3d
import pgeof
import small_gicp

from eigenframe.core.pool import thread_count


def small_gicp_normals(points, k, radius):
    cloud = small_gicp.PointCloud(points.astype(float, copy=False))
    tree = small_gicp.KdTree(cloud, num_threads=thread_count())
    small_gicp.estimate_normals(cloud, tree, k, thread_count())
    return cloud.normals()


def small_gicp_covariances(points):
    cloud = small_gicp.PointCloud(points.astype(float))
    tree = small_gicp.KdTree(cloud, num_threads=thread_count())
    small_gicp.estimate_covariances(cloud, tree, 20, thread_count())
    return cloud


def pgeof_normals(points, k, radius):
    if radius:
        ids = pgeof.EFeatureID
        wanted = [ids.Normal_x, ids.Normal_y, ids.Normal_z]
        return pgeof.compute_features_selected(points, radius, k or len(points), wanted)
    return pgeof_features(points, k)[:, 4:7]


def pgeof_features(points, k):
    points = points.astype(np.float32, copy=False)
    neighbours, _ = pgeof.knn_search(points, points, k)
    starts = np.arange(0, neighbours.size + 1, k, dtype=np.uint32)
    return pgeof.compute_features(points, neighbours.ravel(), starts)


def open3d_cloud(points):
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(float, copy=False)))


def open3d_normals(points, k, radius):
    cloud, geometry = open3d_cloud(points), o3d.geometry
    if k and radius:
        cloud.estimate_normals(geometry.KDTreeSearchParamHybrid(radius, k))
    else:
        ball = radius and geometry.KDTreeSearchParamRadius(radius)
        cloud.estimate_normals(ball or geometry.KDTreeSearchParamKNN(k))
    return np.asarray(cloud.normals)


def open3d_tensor_normals(points, k, radius):
    cloud = o3d.t.geometry.PointCloud(o3d.core.Tensor.from_numpy(points))
    cloud.estimate_normals(max_nn=k, radius=radius)
    return cloud.point.normals.numpy()


def normals_peers(points, k=None, radius=None):
    peers = {
        "pgeof": pgeof_normals,
        "Open3D": open3d_normals,
        "Open3D tensor": open3d_tensor_normals,
    }
    if radius is None:  # small_gicp has no radius search.
        peers["small_gicp"] = small_gicp_normals
    return {name: partial(peer, points, k, radius) for name, peer in peers.items()}
