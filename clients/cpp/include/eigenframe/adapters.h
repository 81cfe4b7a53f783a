// Views of the clouds of PCL, Eigen and ROS. Each is known by its members, so none is included.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "eigenframe/cloud.h"
#include "eigenframe/errors.h"

namespace eigenframe {
namespace detail {

template <class Point, class = void>
inline constexpr bool kHasMemberX = false;
template <class Point>
inline constexpr bool kHasMemberX<Point, std::void_t<decltype(&std::declval<Point&>().x)>> = true;

template <class Point, class = void>
inline constexpr bool kHasNormal = false;
template <class Point>
inline constexpr bool kHasNormal<Point, std::void_t<decltype(&std::declval<Point&>().normal_x)>> =
    true;

template <class Point, class = void>
inline constexpr bool kHasLabel = false;
template <class Point>
inline constexpr bool kHasLabel<Point, std::void_t<decltype(&std::declval<Point&>().label)>> = true;

template <class RosHeader, class = void>
inline constexpr bool kIsRos1 = false;
template <class RosHeader>
inline constexpr bool kIsRos1<RosHeader, std::void_t<decltype(RosHeader::seq)>> = true;

template <class RosHeader>
Header header_of(const RosHeader& header) {
  const std::int64_t whole = header.stamp.sec * std::int64_t{1'000'000'000};
  if constexpr (kIsRos1<RosHeader>) {
    return {header.frame_id, whole + header.stamp.nsec, header.seq};
  } else {
    return {header.frame_id, whole + header.stamp.nanosec, 0};
  }
}

/// The buffer of a PointCloud2.
struct Records {
  const std::uint8_t* data;
  std::size_t size;
  std::size_t point_step;
  std::size_t row_step;
};

/// Throws InvalidInput if the field would lie outside its point or the buffer.
EIGENFRAME_API void add_record_field(CloudView& cloud, const Records& records,
                                     const std::string& name, std::size_t offset,
                                     std::uint32_t datatype, std::size_t count);

/// Throws InvalidInput unless there are 3 or 4 values a point, and the strides are not negative.
EIGENFRAME_API void check_matrix(std::ptrdiff_t values, std::ptrdiff_t point_stride,
                                 std::ptrdiff_t value_stride);

template <class Value>
CloudView view_matrix(const Value* data, std::ptrdiff_t points, std::ptrdiff_t values,
                      std::ptrdiff_t point_stride, std::ptrdiff_t value_stride) {
  check_matrix(values, point_stride, value_stride);
  if (points == 0) return view(data, 0);
  return view(data, data + value_stride, data + 2 * value_stride, points,
              point_stride * sizeof(Value));
}

}  // namespace detail

/// Points with members x, y and z, as PCL's are, or with [0] to [2], as Eigen::Vector3d has.
/// Members label and normal_x to normal_z become fields too.
template <class Point, class Allocator>
CloudView view(const std::vector<Point, Allocator>& points) {
  if (points.empty()) return view<float>(nullptr, 0);
  const Point& first = points.front();
  if constexpr (detail::kHasMemberX<Point>) {
    CloudView cloud = view(&first.x, &first.y, &first.z, points.size(), sizeof(Point));
    if constexpr (detail::kHasNormal<Point>) {
      cloud.add_field("normal_x", &first.normal_x, sizeof(Point));
      cloud.add_field("normal_y", &first.normal_y, sizeof(Point));
      cloud.add_field("normal_z", &first.normal_z, sizeof(Point));
    }
    if constexpr (detail::kHasLabel<Point>) cloud.add_field("label", &first.label, sizeof(Point));
    return cloud;
  } else {
    static_assert(sizeof(Point) >= 3 * sizeof(first[0]) && std::is_trivially_destructible_v<Point>,
                  "a point must hold its three coordinates itself");
    return view(&first[0], &first[1], &first[2], points.size(), sizeof(Point));
  }
}

/// A pcl::PointCloud, with its header, its rows, and its sensor's origin if that is set.
template <class PclCloud>
auto view(const PclCloud& source) -> decltype(void(source.sensor_origin_), CloudView()) {
  CloudView cloud = view(source.points);
  const std::int64_t nanoseconds = 1000 * source.header.stamp;  // PCL counts microseconds.
  cloud.header = {source.header.frame_id, nanoseconds, source.header.seq};
  // Adding to `points` leaves PCL's width and height behind.
  if (source.height > 1 && std::size_t{source.height} * source.width == source.points.size()) {
    cloud.height = source.height;
    cloud.width = source.width;
  }
  const auto& origin = source.sensor_origin_;
  if (origin[0] != 0 || origin[1] != 0 || origin[2] != 0) {
    cloud.viewpoint = Vector3{origin[0], origin[1], origin[2]};
  }
  return cloud;
}

/// A sensor_msgs PointCloud2 of ROS 1 or ROS 2, with its header and all of its fields.
template <class PointCloud2>
auto view(const PointCloud2& message) -> decltype(void(message.point_step), CloudView()) {
  CloudView cloud;
  cloud.header = detail::header_of(message.header);
  cloud.height = message.height;
  cloud.width = message.width;
  cloud.is_bigendian = message.is_bigendian;
  const detail::Records records{message.data.data(), message.data.size(), message.point_step,
                                message.row_step};
  for (const auto& field : message.fields) {
    detail::add_record_field(cloud, records, field.name, field.offset, field.datatype, field.count);
  }
  return cloud;
}

/// An Eigen matrix, map or block with a point in each row: N x 3 or N x 4, in either storage order.
template <class Matrix>
CloudView view_rows(const Matrix& matrix) {
  return detail::view_matrix(matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride(),
                             matrix.colStride());
}

/// The same with a point in each column: 3 x N or 4 x N.
template <class Matrix>
CloudView view_columns(const Matrix& matrix) {
  return detail::view_matrix(matrix.data(), matrix.cols(), matrix.rows(), matrix.colStride(),
                             matrix.rowStride());
}

}  // namespace eigenframe
