// A cloud as a view of the caller's own memory, in any layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "eigenframe/types.h"

namespace eigenframe {

/// Numbered as in sensor_msgs/PointField.
enum class Datatype : std::uint32_t {
  kInt8 = 1,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kFloat32,
  kFloat64,
  kInt64,
  kUint64,
  kBool,
};

template <class Value>
constexpr Datatype datatype_of() {
  static_assert(std::is_arithmetic_v<Value> && sizeof(Value) <= 8, "a field holds plain numbers");
  constexpr bool is_signed = std::is_signed_v<Value>;
  if (std::is_same_v<Value, bool>) return Datatype::kBool;
  if (std::is_same_v<Value, float>) return Datatype::kFloat32;
  if (std::is_floating_point_v<Value>) return Datatype::kFloat64;
  if (sizeof(Value) == 1) return is_signed ? Datatype::kInt8 : Datatype::kUint8;
  if (sizeof(Value) == 2) return is_signed ? Datatype::kInt16 : Datatype::kUint16;
  if (sizeof(Value) == 4) return is_signed ? Datatype::kInt32 : Datatype::kUint32;
  return is_signed ? Datatype::kInt64 : Datatype::kUint64;
}

/// One value of every point, at byte `row * row_step + column * point_step` from `data`.
struct Field {
  std::string name;
  Datatype datatype = Datatype::kFloat32;
  /// It need not be aligned.
  const void* data = nullptr;
  std::size_t point_step = 0;
  /// 0 where rows have no padding.
  std::size_t row_step = 0;
};

/// The pinhole camera of a depth image. Its frame has x to the right, y down and z ahead.
struct DepthCamera {
  /// {{fx, skew, cx}, {0, fy, cy}, {0, 0, 1}}, in pixels.
  Matrix3 intrinsics{};
  /// The length that a depth of 1 stands for. By default 0.001 for integers, and 1 for floats.
  std::optional<double> scale{};
};

/// It owns no points: they must last until the call, or `Stream::send`, that takes it returns.
/// Coordinates may be in any unit of length, and results are in the same one.
struct CloudView {
  Header header;
  /// Rows; 1 for an unorganised cloud.
  std::size_t height = 1;
  /// Points in a row.
  std::size_t width = 0;
  /// "x", "y" and "z", or with a camera "depth". "vp_x", "vp_y" and "vp_z" are where each point was
  /// seen from. Any other is sent only if an option names it.
  std::vector<Field> fields;
  bool is_bigendian = false;
  /// Where the sensor was.
  std::optional<Vector3> viewpoint;
  /// For a merged cloud: where the sensor was for each scan, and how many points each has.
  std::vector<Vector3> scan_viewpoints;
  std::vector<std::int64_t> scan_sizes;
  /// The direction that the ground faces.
  std::optional<Vector3> up;
  /// Set for a depth image.
  std::optional<DepthCamera> camera;
  /// Repeated (0, 0, 0) are real points. By default they are missing returns.
  bool keep_zeros = false;
  /// This is a 2D scan. By default the points decide.
  bool planar = false;

  /// Adds a field, such as labels, whose values lie `stride` bytes apart from `first` on.
  template <class Value>
  CloudView& add_field(std::string name, const Value* first, std::size_t stride = sizeof(Value)) {
    fields.push_back({std::move(name), datatype_of<Value>(), first, stride});
    return *this;
  }
};

/// `count` points whose coordinates each lie `stride` bytes apart.
template <class Value>
CloudView view(const Value* x, const Value* y, const Value* z, std::size_t count,
               std::size_t stride = sizeof(Value)) {
  CloudView cloud;
  cloud.width = count;
  cloud.add_field("x", x, stride).add_field("y", y, stride).add_field("z", z, stride);
  return cloud;
}

/// `count` points that start with x, y and z, and lie `stride` bytes apart.
template <class Value>
CloudView view(const Value* xyz, std::size_t count, std::size_t stride = 3 * sizeof(Value)) {
  if (count == 0) return view(xyz, xyz, xyz, count);
  return view(xyz, xyz + 1, xyz + 2, count, stride);
}

/// A depth image, whose rows lie `row_step` bytes apart, or by default have no padding.
template <class Value>
CloudView view_depth(const Value* pixels, std::size_t height, std::size_t width,
                     const DepthCamera& camera, std::size_t row_step = 0) {
  CloudView cloud;
  cloud.height = height;
  cloud.width = width;
  cloud.camera = camera;
  cloud.fields.push_back({"depth", datatype_of<Value>(), pixels, sizeof(Value), row_step});
  return cloud;
}

}  // namespace eigenframe
