// Small values that clouds, options and results share.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string>

#define EIGENFRAME_API __attribute__((visibility("default")))

namespace eigenframe {

using Vector3 = std::array<double, 3>;
using Vector3f = std::array<float, 3>;
/// Indexed [row][column].
using Matrix3 = std::array<Vector3, 3>;
using Matrix3f = std::array<Vector3f, 3>;
using Matrix6 = std::array<std::array<double, 6>, 6>;
/// Any std::chrono duration converts to it.
using Seconds = std::chrono::duration<double>;

/// A rotation, of unit length and with w >= 0.
struct Quaternion {
  double x = 0, y = 0, z = 0, w = 1;
};

/// ax + by + cz + d = 0, with a unit normal.
struct Plane {
  double a = 0, b = 0, c = 0, d = 0;
};

/// Travels with a cloud, and comes back in its results.
struct Header {
  std::string frame_id;
  /// Nanoseconds on the caller's clock.
  std::int64_t stamp = 0;
  std::uint64_t seq = 0;
};

}  // namespace eigenframe
