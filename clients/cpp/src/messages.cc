#include "messages.h"

#include "values.h"

// Each of these joins the fields of one name in `from` and `to`. Numbers, enums and strings are
// SET and GET. Whatever is a message on the wire is WRITE and READ.
#define SET(name) \
  if (const auto* value = given(from.name)) to.set_##name(converted(*value, to.name()))
#define WRITE(name) \
  if (const auto* value = given(from.name)) write(*value, *to.mutable_##name())
#define GET(name) to.name = converted(from.name(), to.name)
#define READ(name) \
  if (from.has_##name()) read(from.name(), filled(to.name))

namespace eigenframe::detail {
namespace {

/// Null for an option that is left to its default.
template <class Value>
const Value* given(const Value& value) {
  return &value;
}

template <class Value>
const Value* given(const std::optional<Value>& value) {
  return value ? &*value : nullptr;
}

template <class Row>
const std::vector<Row>* given(const std::vector<Row>& rows) {
  return rows.empty() ? nullptr : &rows;
}

template <class Value>
Value& filled(Value& value) {
  return value;
}

template <class Value>
Value& filled(std::optional<Value>& value) {
  return value.emplace();
}

/// The public enums have the numbers of the .proto files.
template <class From, class To>
To converted(const From& value, const To& /*like*/) {
  return static_cast<To>(value);
}

template <class Options, class Request>
void write_orientation(const Options& from, Request& to) {
  SET(orient);
  WRITE(viewpoint);
  WRITE(up);
  SET(keep_zeros);
  for (const Output output : from.outputs) to.add_outputs(static_cast<v1::Output>(output));
}

template <class Options, class Request>
void write_box(const Options& from, Request& to) {
  SET(box);
  WRITE(reference);
  SET(ddof);
  SET(trim);
  WRITE(up);
  SET(keep_zeros);
}

template <class Response>
void read_common(const Response& from, CloudResult& to) {
  READ(header);
  GET(compute_seconds);
  GET(missing);
}

template <class Response, class Result>
void read_features(const Response& from, Result& to) {
  READ(neighbour_count);
  READ(eigenvalues);
  READ(linearity);
  READ(planarity);
  READ(sphericity);
  READ(anisotropy);
  READ(omnivariance);
  READ(entropy);
  READ(surface_variation);
  READ(verticality);
  READ(dip);
  READ(dip_direction);
  READ(slope);
}

template <class Response, class Result>
void read_pose(const Response& from, Result& to) {
  read_common(from, to);
  READ(centroid);
  READ(covariance);
  READ(eigenvalues);
  READ(rotation);
  READ(quaternion);
  READ(center);
  READ(extents);
  READ(plane);
}

template <class Response, class Result>
void read_normals(const Response& from, Result& to) {
  read_common(from, to);
  READ(normals);
  READ(status);
  READ(covariances);
  GET(orient);
  GET(orient_evidence);
  READ(viewpoint);
}

}  // namespace

void write(const DepthCamera& from, v1::DepthCamera& to) {
  WRITE(intrinsics);
  SET(scale);
}

void write(const CloudView& from, v1::PointCloud& to) {
  WRITE(header);
  SET(height);
  SET(width);
  SET(is_bigendian);
  WRITE(viewpoint);
  WRITE(scan_viewpoints);
  WRITE(scan_sizes);
  WRITE(up);
  WRITE(camera);
  SET(keep_zeros);
  SET(planar);
}

void write(const AxesOptions& from, v1::AxesRequest& to) { write_box(from, to); }

void read(const v1::AxesResponse& from, Axes& to) {
  read_pose(from, to);
  GET(count);
  GET(rank);
  GET(ambiguous);
}

void write(const SegmentsOptions& from, v1::SegmentsRequest& to) {
  write_box(from, to);
  WRITE(labels);
  SET(label_field);
  WRITE(reference_labels);
}

std::vector<std::string> needed_fields(const SegmentsOptions& options) {
  if (options.label_field) return {*options.label_field};
  return {};
}

void read(const v1::SegmentsResponse& from, Segments& to) {
  read_pose(from, to);
  READ(labels);
  READ(count);
  READ(rank);
  READ(ambiguous);
}

void write(const NormalsOptions& from, v1::NormalsRequest& to) {
  write_orientation(from, to);
  SET(k);
  SET(radius);
  WRITE(queries);
  SET(window);
}

void read(const v1::NormalsResponse& from, Normals& to) {
  read_normals(from, to);
  GET(count);
  READ(curvature);
  READ(uncertainty);
  READ(direction);
  READ(gicp_covariances);
  read_features(from, to);
}

void write(const FeaturesOptions& from, v1::FeaturesRequest& to) {
  for (const int k : from.k) to.add_k(k);
  for (const double radius : from.radius) to.add_radius(radius);
  SET(optimal);
  SET(keep_zeros);
  for (const Output output : from.outputs) to.add_outputs(static_cast<v1::Output>(output));
}

void read(const v1::FeaturesResponse& from, Features& to) {
  read_common(from, to);
  GET(count);
  to.scales.assign(from.scales().begin(), from.scales().end());
  READ(status);
  read_features(from, to);
}

void write(const VoxelsOptions& from, v1::VoxelsRequest& to) {
  write_orientation(from, to);
  SET(size);
  SET(form);
}

void read(const v1::VoxelsResponse& from, Voxels& to) {
  read_normals(from, to);
  READ(count);
  READ(means);
  READ(seen_from);
  READ(up);
}

void write(const LocalizabilityOptions& from, v1::LocalizabilityRequest& to) {
  SET(threshold);
  SET(keep_zeros);
  WRITE(viewpoint);
  WRITE(normals);
  SET(stored_normals);
  for (const Detail output : from.outputs) to.add_outputs(static_cast<v1::Detail>(output));
}

std::vector<std::string> needed_fields(const LocalizabilityOptions& options) {
  if (options.stored_normals) return {"normal_x", "normal_y", "normal_z"};
  return {};
}

void read(const v1::LocalizabilityResponse& from, Localizability& to) {
  read_common(from, to);
  GET(count);
  READ(translation_directions);
  READ(translation_scores);
  READ(rotation_directions);
  READ(rotation_scores);
  READ(weak_translations);
  READ(weak_rotations);
  READ(information);
  READ(pivot);
  READ(contributions);
}

void write(const Analyses& from, v1::Analyses& to) {
  WRITE(axes);
  WRITE(segments);
  WRITE(normals);
  WRITE(voxels);
  WRITE(localizability);
  WRITE(features);
}

std::vector<std::string> needed_fields(const Analyses& analyses) {
  std::vector<std::string> names;
  if (analyses.localizability) names = needed_fields(*analyses.localizability);
  if (analyses.segments) {
    for (const std::string& name : needed_fields(*analyses.segments)) names.push_back(name);
  }
  return names;
}

void read(const v1::Results& from, Results& to) {
  READ(axes);
  READ(segments);
  READ(normals);
  READ(voxels);
  READ(localizability);
  READ(features);
}

void read(const v1::InfoResponse& from, Info& to) {
  GET(version);
  GET(threads);
  GET(max_message_mib);
  GET(max_points);
  GET(max_k);
  GET(max_width);
  GET(max_memory_mib);
  GET(max_seconds);
  GET(max_calls);
  GET(max_queue);
}

}  // namespace eigenframe::detail

#undef SET
#undef WRITE
#undef GET
#undef READ
