// Each analysis's options and result. Names and defaults are those of the .proto files.
// Lengths are in the cloud's unit, and positions and directions in its frame.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "eigenframe/types.h"

namespace eigenframe {

/// How a box is fitted.
enum class Box {
  kPca = 1,  ///< The smallest box along the principal axes.
  kUpright,  ///< The third axis is up, and the footprint has the least area.
  kLshape,   ///< The third axis is up, and the sides lie along the points, as a vehicle's do.
  kTight,    ///< Nearly the least volume.
  kFaces,    ///< Along the object's flat faces, at any tilt, as a carton's are.
};

/// How the signs of normals are chosen.
enum class Orient {
  kAuto = 1,    ///< Follow a stated viewpoint or up; otherwise look for the sensor, or else guess.
  kViewpoint,   ///< Face the options' viewpoint, or else the cloud's, or else the origin.
  kUp,          ///< Face along up.
  kNone,        ///< The largest component is positive.
  kConsistent,  ///< Agree with the neighbours: objects face outward, rooms inward and ground up.
};

/// What the signs of normals rest on.
enum class Evidence { kStated = 1, kMeasured, kGuessed };

/// A result that is computed only if it is asked for.
enum class Output {
  kCurvature = 1,
  kUncertainty,
  kEigenvalues,
  kDirection,
  kNeighbourCount,
  kCovariances,
  kGicpCovariances,
  kLinearity,
  kPlanarity,
  kSphericity,
  kAnisotropy,
  kOmnivariance,
  kEntropy,
  kSurfaceVariation,
  kVerticality,
  kNormals,  ///< For voxels only.
  kDip,
  kDipDirection,
  kSlope,
};

/// Why a normal is absent or doubtful.
enum class PointStatus : std::uint8_t {
  kOk,
  kMissing,           ///< The point is a missing return. NaN.
  kTooFewNeighbours,  ///< There are too few points for a plane. NaN.
  kCoincident,        ///< All the neighbours are one spot. NaN.
  kLineLike,          ///< The neighbours lie along a line. NaN only if they do so exactly.
  kScattered,         ///< There is no surface here, as in foliage. The normal is kept.
};

/// What a voxel's covariance is.
enum class Form {
  kSample = 1,  ///< That of its points; 0 for one point.
  kNdt,         ///< That of at least 6 points, with eigenvalues raised to 0.01 of the largest.
  kVgicp,       ///< The mean of its points' GICP covariances at k = 20.
};

/// What every analysis reports.
struct CloudResult {
  /// The cloud's.
  Header header;
  /// Without transfer or decoding.
  double compute_seconds = 0;
  /// Points left out as missing returns.
  std::uint32_t missing = 0;
};

struct AxesOptions {
  Box box = Box::kPca;
  /// A rotation, with axes as columns. The pose is the equivalent one nearest to it.
  std::optional<Matrix3> reference{};
  /// Variances are divided by count - ddof. 0 or 1; by default 1.
  std::optional<int> ddof{};
  /// The vertical of an upright box. By default (0, 0, 1).
  std::optional<Vector3> up{};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
  /// The share of the points that the box leaves out at each end of each axis. By default 0.
  std::optional<double> trim{};
};

/// A cloud's pose and box.
struct Axes : CloudResult {
  /// Points used.
  std::uint32_t count = 0;
  Vector3 centroid{};
  Matrix3 covariance{};
  /// Variances along the principal axes, descending and never negative.
  Vector3 eigenvalues{};
  /// The box's axes as columns, with determinant +1.
  Matrix3 rotation{};
  Quaternion quaternion;
  /// The middle of the box.
  Vector3 center{};
  /// Its full side lengths, along its axes.
  Vector3 extents{};
  /// The best-fit plane. NaN below rank 2.
  Plane plane;
  /// 3 for a solid, 2 for a plane, 1 for a line and 0 for one spot.
  std::uint32_t rank = 0;
  /// The data does not fix the box's axes, as for a round object.
  bool ambiguous = false;
};

struct SegmentsOptions {
  /// Each point's segment; negative means none. Give these or `label_field`.
  std::vector<std::int64_t> labels{};
  /// The field of the cloud that holds them.
  std::optional<std::string> label_field{};
  Box box = Box::kPca;
  /// The vertical of an upright box. By default (0, 0, 1).
  std::optional<Vector3> up{};
  /// Rotations, as in AxesOptions.
  std::vector<Matrix3> reference{};
  /// The segment of each reference. By default every segment, in ascending order.
  std::vector<std::int64_t> reference_labels{};
  /// Variances are divided by count - ddof. 0 or 1; by default 1.
  std::optional<int> ddof{};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
  /// The share of the points that a box leaves out at each end of each axis. By default 0.
  std::optional<double> trim{};
};

/// What Axes holds, for each segment. One whose points are all missing has count 0 and NaN.
struct Segments : CloudResult {
  /// Ascending.
  std::vector<std::int64_t> labels;
  std::vector<std::int64_t> count;
  std::vector<Vector3> centroid;
  std::vector<Matrix3> covariance;
  std::vector<Vector3> eigenvalues;
  std::vector<Matrix3> rotation;
  std::vector<Quaternion> quaternion;
  std::vector<Vector3> center;
  std::vector<Vector3> extents;
  std::vector<Plane> plane;
  std::vector<std::int64_t> rank;
  std::vector<bool> ambiguous;
};

/// With none of k, radius and window, each point's neighbourhood adapts to it.
struct NormalsOptions {
  /// Nearest points to use, counting the point itself.
  std::optional<int> k{};
  /// Use only points within this distance.
  std::optional<double> radius{};
  Orient orient = Orient::kAuto;
  /// The point to face. By default the cloud's.
  std::optional<Vector3> viewpoint{};
  /// The direction to face. By default the cloud's, or else (0, 0, 1).
  std::optional<Vector3> up{};
  /// Results beside the normals and their status.
  std::vector<Output> outputs{Output::kCurvature};
  /// Places to fit at, in place of the cloud's points.
  std::optional<std::vector<Vector3>> queries{};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
  /// For an organised cloud: use the pixels in a square of this odd side.
  std::optional<int> window{};
};

/// A row for each point or query, in their order. From `curvature` on, each is empty unless
/// `outputs` names it. l1 >= l2 >= l3 are the neighbourhood's eigenvalues.
struct Normals : CloudResult {
  /// Points used.
  std::uint32_t count = 0;
  /// Unit vectors, or NaN where no plane is defined.
  std::vector<Vector3f> normals;
  std::vector<PointStatus> status;
  /// The rule that chose the signs.
  Orient orient = Orient::kNone;
  Evidence orient_evidence = Evidence::kGuessed;
  /// The point that all the normals face, if there is one.
  std::optional<Vector3> viewpoint;
  /// l3 / (l1 + l2 + l3).
  std::vector<float> curvature;
  /// Radians. About two normals in three are nearer than this to the truth.
  std::vector<float> uncertainty;
  std::vector<Vector3f> eigenvalues;
  /// The first principal axis.
  std::vector<Vector3f> direction;
  std::vector<std::int32_t> neighbour_count;
  std::vector<Matrix3f> covariances;
  /// Variance 0.001 along the normal, and 1 across it.
  std::vector<Matrix3f> gicp_covariances;
  /// (l1 - l2) / l1.
  std::vector<float> linearity;
  /// (l2 - l3) / l1.
  std::vector<float> planarity;
  /// l3 / l1.
  std::vector<float> sphericity;
  /// (l1 - l3) / l1.
  std::vector<float> anisotropy;
  /// The cube root of l1 l2 l3.
  std::vector<float> omnivariance;
  /// Of the eigenvalues' shares of their sum, in nats.
  std::vector<float> entropy;
  /// l3 / (l1 + l2 + l3).
  std::vector<float> surface_variation;
  /// 1 - |normal z|.
  std::vector<float> verticality;
  /// Degrees between the plane and the horizontal, 0 to 90.
  std::vector<float> dip;
  /// Degrees clockwise from +y to the way down the plane.
  std::vector<float> dip_direction;
  /// The plane's rise over its run, in percent.
  std::vector<float> slope;
};

struct FeaturesOptions {
  /// The scales, as counts of nearest points. With no `radius` either, 10, 20 and 50.
  std::vector<int> k{};
  /// The scales, as distances. Beside `k`, one distance, which bounds every neighbourhood.
  std::vector<double> radius{};
  /// Give one scale: each point's k of least entropy, among `k` or else from 10 to 100.
  bool optimal = false;
  /// Results beside the status and the count of neighbours.
  std::vector<Output> outputs{Output::kLinearity,        Output::kPlanarity,    Output::kSphericity,
                              Output::kAnisotropy,       Output::kOmnivariance, Output::kEntropy,
                              Output::kSurfaceVariation, Output::kVerticality};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
};

/// Point p at scale s is at [p * scales.size() + s]. From `eigenvalues` on, each is empty unless
/// `outputs` names it, and means what it does in `Normals`.
struct Features : CloudResult {
  /// Points used.
  std::uint32_t count = 0;
  /// A name for each, as "k10", "r0p5" for a radius of 0.5, or "optimal".
  std::vector<std::string> scales;
  std::vector<PointStatus> status;
  /// At the optimal scale, this is the k that was chosen.
  std::vector<std::int32_t> neighbour_count;
  std::vector<Vector3f> eigenvalues;
  std::vector<float> linearity;
  std::vector<float> planarity;
  std::vector<float> sphericity;
  std::vector<float> anisotropy;
  std::vector<float> omnivariance;
  std::vector<float> entropy;
  std::vector<float> surface_variation;
  std::vector<float> verticality;
  std::vector<float> dip;
  std::vector<float> dip_direction;
  std::vector<float> slope;
};

struct VoxelsOptions {
  /// A voxel's side; by default 1. The grid has a corner at the origin.
  std::optional<double> size{};
  Form form = Form::kSample;
  Orient orient = Orient::kAuto;
  /// The point to face. By default the cloud's.
  std::optional<Vector3> viewpoint{};
  /// The direction to face. By default the cloud's, or else (0, 0, 1).
  std::optional<Vector3> up{};
  /// Results beside the count and mean. Clear it to downsample only.
  std::vector<Output> outputs{Output::kCovariances, Output::kNormals};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
};

/// The occupied voxels, in the order of their first points.
struct Voxels : CloudResult {
  /// Points in each.
  std::vector<std::int32_t> count;
  /// The downsampled cloud.
  std::vector<Vector3> means;
  /// NaN where the form needs more points.
  std::vector<Matrix3> covariances;
  /// Unit vectors, or NaN where no plane is defined.
  std::vector<Vector3f> normals;
  std::vector<PointStatus> status;
  /// The rule that chose the signs.
  Orient orient = Orient::kNone;
  Evidence orient_evidence = Evidence::kGuessed;
  /// The point that all the normals face, if there is one.
  std::optional<Vector3> viewpoint;
  /// Where the sensor was: nowhere known, one place, or one for each voxel's first point.
  std::vector<Vector3> seen_from;
  /// The cloud's.
  std::optional<Vector3> up;
};

/// A further result of localizability.
enum class Detail { kContributions = 1 };

struct LocalizabilityOptions {
  /// A direction that scores less is weak. By default 0.01.
  std::optional<double> threshold{};
  /// Overrules the cloud's.
  std::optional<bool> keep_zeros{};
  /// Where the sensor was, and so the pivot. By default the cloud's.
  std::optional<Vector3> viewpoint{};
  /// The caller's own, one for each point. One that is 0 or NaN is left out. By default fitted.
  std::vector<Vector3f> normals{};
  /// Take them from the cloud's fields normal_x, normal_y and normal_z.
  bool stored_normals = false;
  std::vector<Detail> outputs{};
};

/// How well a scan constrains each motion. A score, from 0 to 1, is the share of a small motion's
/// squared displacement that lies along the normals. Motions out of a planar scan score NaN.
struct Localizability : CloudResult {
  /// Points whose normal was used.
  std::uint32_t count = 0;
  /// Unit vectors as rows, the weakest first.
  Matrix3 translation_directions{};
  Vector3 translation_scores{};
  /// Axes of rotation as rows, the weakest first.
  Matrix3 rotation_directions{};
  Vector3 rotation_scores{};
  /// The directions under the threshold.
  std::vector<Vector3> weak_translations;
  std::vector<Vector3> weak_rotations;
  /// The Hessian of point-to-plane ICP, for a shift and then a turn about `pivot`, in radians.
  Matrix6 information{};
  /// The viewpoint, or the mean of several, or else the origin.
  Vector3 pivot{};
  /// Each point's part of the translation scores and then of the rotation scores, on request.
  std::vector<std::array<float, 6>> contributions;
};

/// What a stream runs on each frame: those that are set. A reference is for the first frame.
struct Analyses {
  std::optional<AxesOptions> axes{};
  std::optional<SegmentsOptions> segments{};
  std::optional<NormalsOptions> normals{};
  std::optional<VoxelsOptions> voxels{};
  std::optional<LocalizabilityOptions> localizability{};
  std::optional<FeaturesOptions> features{};
};

/// Each is set if it was asked for.
struct Results {
  std::optional<Axes> axes;
  std::optional<Segments> segments;
  std::optional<Normals> normals;
  std::optional<Voxels> voxels;
  std::optional<Localizability> localizability;
  std::optional<Features> features;
};

}  // namespace eigenframe
