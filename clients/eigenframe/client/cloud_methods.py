"""The analyses of a cloud, as methods of a client and as plain functions."""

from collections.abc import Sequence
from typing import Any, cast

from eigenframe.client.session import Session, as_function
from eigenframe.contract import as_cloud
from eigenframe.contract.analyses.axes import Axes, AxesOptions
from eigenframe.contract.analyses.features import Features, FeaturesOptions
from eigenframe.contract.analyses.localizability import Localizability, LocalizabilityOptions
from eigenframe.contract.analyses.normals import FEATURES, Normals, NormalsOptions
from eigenframe.contract.analyses.segments import Segments, SegmentsOptions
from eigenframe.contract.analyses.voxels import Voxels, VoxelsOptions
from eigenframe.contract.options import Options

__all__ = [
    "Axes", "Features", "Localizability", "Normals", "Segments", "Voxels",
    "axes", "features", "localizability", "normals", "segments", "voxels",
]  # fmt: skip


class CloudMethods(Session):
    def axes(
        self,
        cloud: Any,
        *,
        box: str = "pca",
        reference: Any = None,
        up: Any = None,
        trim: float = 0.0,
        ddof: int = 1,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Axes:
        """The principal axes of the whole cloud, with its pose, box and best-fit plane.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            box: "pca", "upright" or "lshape" (both stand on `up`), "faces" or "tight".
            reference: A (3, 3) rotation or an earlier result. The pose is the equivalent one
                nearest to it.
            up: (3,) the vertical, of any length. By default +z.
            trim: The share of points that the box leaves out at each end of each axis, under 0.5.
            ddof: Variances are divided by the count less this, 0 or 1.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Axes`, in the cloud's unit and frame.
        """
        options = AxesOptions(
            box=box,
            reference=reference,
            up=up,
            trim=trim,
            ddof=ddof,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        if box == "pca" and not options.trim and self._computes_here(cloud):
            from eigenframe import batch

            with self._time_limit(timeout):
                return batch.axes(cloud, **vars(options))
        return cast(Axes, self.analyse(cloud, options, timeout=timeout))

    def segments(
        self,
        cloud: Any,
        labels: Any,
        *,
        box: str = "pca",
        reference: Any = None,
        up: Any = None,
        trim: float = 0.0,
        ddof: int = 1,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Segments:
        """What `axes` gives, for every labelled segment of the cloud.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            labels: (N,) integers, or the name of a field of the cloud. A negative label, or NaN,
                is no segment.
            box: "pca", "upright" or "lshape" (both stand on `up`), "faces" or "tight".
            reference: An earlier result, a mapping from labels to (3, 3) rotations, or (S, 3, 3)
                for the segments in order. Each pose is the equivalent one nearest to its own.
            up: (3,) the vertical, of any length. By default +z.
            trim: The share of points that the box leaves out at each end of each axis, under 0.5.
            ddof: Variances are divided by the count less this, 0 or 1.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Segments`, with a row for each of the S labels, in the cloud's unit and frame.
        """
        options = SegmentsOptions(
            labels=labels,
            box=box,
            reference=reference,
            up=up,
            trim=trim,
            ddof=ddof,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        return cast(Segments, self.analyse(cloud, options, timeout=timeout))

    def normals(
        self,
        cloud: Any,
        *,
        k: int | None = None,
        radius: float | None = None,
        window: int | None = None,
        orient: str = "auto",
        viewpoint: Any = None,
        up: Any = None,
        outputs: Sequence[str] = ("curvature",),
        queries: Any = None,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Normals:
        """A normal and a status for every point, in the cloud's order.

        With no `k`, `radius` or `window`, the neighbourhood adapts to each point. With both `k` and
        `radius`, it is the k nearest within the radius.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            k: The nearest points to use, the point itself included. At least 3.
            radius: Use only points within this distance, in the cloud's unit.
            window: Use the pixels in a square of this odd side, in a depth image or organised
                cloud.
            orient: The rule for signs: "auto", "viewpoint", "up", "consistent" or "none".
            viewpoint: (3,) the point that normals face, in the cloud's coordinates, or (N, 3)
                where each point was seen from.
            up: (3,) the direction that normals face, of any length.
            outputs: Further attributes of `Normals` to compute. "features" names all eight.
            queries: (M, 3) or any other cloud: places to fit at, in the cloud's coordinates.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Normals`, with a row for each of the N points, or of the M queries.
        """
        options = NormalsOptions(
            k=k,
            radius=radius,
            window=window,
            orient=orient,
            viewpoint=viewpoint,
            up=up,
            outputs=outputs,
            queries=queries,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        return cast(Normals, self.analyse(cloud, options, timeout=timeout))

    def features(
        self,
        cloud: Any,
        *,
        k: Any = None,
        radius: Any = None,
        optimal: bool | None = None,
        outputs: Sequence[str] = FEATURES,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Features:
        """Every point's eigen-features at several scales, from one search.

        Each scale gives what `normals` gives with that k or radius. With neither `k` nor `radius`,
        the scales are k = 10, 20 and 50.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            k: The scales, as a list of counts of nearest points that include the point itself.
                "optimal" gives one scale: each point's k of least entropy, from 10 to 100.
            radius: The scales, as a list of distances in the cloud's unit. Beside `k`, one
                distance, which bounds every neighbourhood.
            optimal: Choose each point's k as "optimal" does, but among the values of `k`.
            outputs: The attributes of `Features` to compute. "features" names the default eight.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Features`, whose arrays are (N, scales), with the scales in the order given.
        """
        options = FeaturesOptions(
            k=k,
            radius=radius,
            optimal=optimal,
            outputs=outputs,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        return cast(Features, self.analyse(cloud, options, timeout=timeout))

    def voxels(
        self,
        cloud: Any,
        size: float = 1.0,
        *,
        form: str = "sample",
        outputs: Sequence[str] = ("covariances", "normals"),
        orient: str = "auto",
        viewpoint: Any = None,
        up: Any = None,
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Voxels:
        """Each occupied voxel's count and mean, with its covariance and normal.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            size: A voxel's side, in the cloud's unit. The grid has a corner at the origin.
            form: What a covariance is: "sample", "ndt" or "vgicp".
            outputs: Which of "covariances" and "normals" to compute. With none, it only
                downsamples.
            orient: The rule for signs: "auto", "viewpoint", "up", "consistent" or "none".
            viewpoint: (3,) the point that normals face, in the cloud's coordinates, or (N, 3)
                where each point was seen from.
            up: (3,) the direction that normals face, of any length.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Voxels`, with a row for each occupied voxel, in the cloud's unit and frame.
        """
        options = VoxelsOptions(
            size=size,
            form=form,
            outputs=outputs,
            orient=orient,
            viewpoint=viewpoint,
            up=up,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        return cast(Voxels, self.analyse(cloud, options, timeout=timeout))

    def localizability(
        self,
        cloud: Any,
        *,
        threshold: float = 0.01,
        viewpoint: Any = None,
        normals: Any = None,
        stored_normals: bool = False,
        outputs: Sequence[str] = (),
        keep_zeros: bool | None = None,
        keep_withheld: bool | None = None,
        timeout: float | None = None,
    ) -> Localizability:
        """The translations and rotations that a scan constrains, and which of them are weak.

        Args:
            cloud: N points: a `Cloud`, an (N, 3), (H, W, 3) or (N, 2) array, a table with x, y
                and z, an Open3D cloud or mesh, a PointCloud2 or a LaserScan.
            threshold: A score under this is weak. Scores run from 0 to 1, and have no unit.
            viewpoint: (3,) where the sensor was, in the cloud's coordinates, or (N, 3) for each
                point. `information` turns about it. By default the cloud's, or else the origin.
            normals: (N, 3) of any length, or a `Normals` result, to use as they are. By default
                they are fitted, and their errors are kept from passing for structure.
            stored_normals: Take them from the cloud's fields normal_x, normal_y and normal_z.
            outputs: "contributions" asks for each point's part of each score.
            keep_zeros: Repeated (0, 0, 0) are real points. By default the cloud says.
            keep_withheld: Points marked as withheld are used. By default the cloud says.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            `Localizability`, with three directions and scores for each kind of motion, and the
            (6, 6) `information`.
        """
        options = LocalizabilityOptions(
            threshold=threshold,
            viewpoint=viewpoint,
            normals=normals,
            stored_normals=stored_normals,
            outputs=outputs,
            keep_zeros=keep_zeros,
            keep_withheld=keep_withheld,
        )
        return cast(Localizability, self.analyse(cloud, options, timeout=timeout))

    def analyse(self, source: Any, options: Options, *, timeout: float | None = None) -> Any:
        """Whichever analysis `options` belongs to. The other methods are its typed forms.

        Args:
            source: N points, as any of them takes its `cloud`.
            options: From `eigenframe.contract.analyses`.
            timeout: Seconds that the call may take. By default the client's.
        """
        if self._computes_here(source):
            return self._on_computed(
                source, timeout, lambda p: self.analyse(p, options, timeout=timeout)
            )
        cloud = options.applied_to(as_cloud(source))
        return self._backend.analyse(
            cloud.for_analysis(), options.for_cloud(cloud), self._seconds(timeout)
        )


axes = as_function(CloudMethods, CloudMethods.axes)
segments = as_function(CloudMethods, CloudMethods.segments)
normals = as_function(CloudMethods, CloudMethods.normals)
features = as_function(CloudMethods, CloudMethods.features)
voxels = as_function(CloudMethods, CloudMethods.voxels)
localizability = as_function(CloudMethods, CloudMethods.localizability)
