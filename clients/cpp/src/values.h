// Vectors, matrices and arrays as protobuf's messages, and back.
#pragma once

#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "eigenframe/analyses.h"
#include "eigenframe/errors.h"
#include "eigenframe/v1/cloud.pb.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are copied as they travel");

namespace eigenframe::detail {

/// The element type and shape of one row of an array.
template <class Row>
struct Layout {
  static constexpr v1::Dtype dtype() {
    if (std::is_same_v<Row, float>) return v1::DTYPE_FLOAT32;
    if (std::is_same_v<Row, std::int32_t>) return v1::DTYPE_INT32;
    if (std::is_same_v<Row, std::int64_t>) return v1::DTYPE_INT64;
    if (std::is_same_v<Row, PointStatus>) return v1::DTYPE_UINT8;
    if (std::is_same_v<Row, bool>) return v1::DTYPE_BOOL;
    return v1::DTYPE_FLOAT64;  // Quaternion and Plane too.
  }
  static void add_shape(v1::Array&) {}
};

template <class Inner, std::size_t kSize>
struct Layout<std::array<Inner, kSize>> : Layout<Inner> {
  static void add_shape(v1::Array& array) {
    array.add_shape(kSize);
    Layout<Inner>::add_shape(array);
  }
};

template <class Row>
void write(const std::vector<Row>& from, v1::Array& to) {
  to.set_dtype(Layout<Row>::dtype());
  to.add_shape(from.size());
  Layout<Row>::add_shape(to);
  to.mutable_data()->assign(reinterpret_cast<const char*>(from.data()), from.size() * sizeof(Row));
}

template <class Row>
void read(const v1::Array& from, std::vector<Row>& to) {
  const std::string& data = from.data();
  if (from.dtype() != Layout<Row>::dtype() || data.size() % sizeof(Row)) {
    throw ServerError("an array of the reply has another type or shape than this client knows");
  }
  if constexpr (std::is_same_v<Row, bool>) {
    to.assign(data.begin(), data.end());
  } else if (!data.empty()) {
    to.resize(data.size() / sizeof(Row));
    std::memcpy(static_cast<void*>(to.data()), data.data(), data.size());
  }
}

inline void read(const v1::Array& from, Matrix6& to) {
  std::vector<Matrix6> matrices;
  read(from, matrices);
  if (!matrices.empty()) to = matrices.front();
}

inline void write(const Vector3& from, v1::Vector3& to) {
  to.set_x(from[0]);
  to.set_y(from[1]);
  to.set_z(from[2]);
}

inline void read(const v1::Vector3& from, Vector3& to) { to = {from.x(), from.y(), from.z()}; }

inline void write(const Matrix3& from, v1::Matrix3& to) {
  to.set_xx(from[0][0]);
  to.set_xy(from[0][1]);
  to.set_xz(from[0][2]);
  to.set_yx(from[1][0]);
  to.set_yy(from[1][1]);
  to.set_yz(from[1][2]);
  to.set_zx(from[2][0]);
  to.set_zy(from[2][1]);
  to.set_zz(from[2][2]);
}

inline void read(const v1::Matrix3& from, Matrix3& to) {
  to[0] = {from.xx(), from.xy(), from.xz()};
  to[1] = {from.yx(), from.yy(), from.yz()};
  to[2] = {from.zx(), from.zy(), from.zz()};
}

inline void read(const v1::Quaternion& from, Quaternion& to) {
  to = {from.x(), from.y(), from.z(), from.w()};
}

inline void read(const v1::Plane& from, Plane& to) {
  to = {from.a(), from.b(), from.c(), from.d()};
}

constexpr std::int64_t kNanoseconds = 1'000'000'000;

inline void write(const Header& from, v1::Header& to) {
  if (from.stamp < 0) throw InvalidInput("the cloud's stamp is negative");
  to.set_frame_id(from.frame_id);
  to.set_seq(from.seq);
  to.mutable_stamp()->set_sec(from.stamp / kNanoseconds);
  to.mutable_stamp()->set_nanosec(from.stamp % kNanoseconds);
}

inline void read(const v1::Header& from, Header& to) {
  to = {from.frame_id(), from.stamp().sec() * kNanoseconds + from.stamp().nanosec(), from.seq()};
}

}  // namespace eigenframe::detail
