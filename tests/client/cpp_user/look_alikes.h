// The members that the clouds of PCL and ROS have, without their large headers.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <string>
#include <vector>

struct alignas(16) PclPoint {
  union {
    float data[4];
    struct {
      float x, y, z;
    };
  };
  float normal_x, normal_y, normal_z;
  std::uint32_t label;
};

struct PclCloud {
  struct {
    std::uint32_t seq;
    std::uint64_t stamp;
    std::string frame_id;
  } header;
  std::vector<PclPoint, Eigen::aligned_allocator<PclPoint>> points;
  std::uint32_t width = 0, height = 0;
  Eigen::Vector4f sensor_origin_ = Eigen::Vector4f::Zero();
};

struct Ros1Header {
  std::uint32_t seq;
  struct {
    std::uint32_t sec, nsec;
  } stamp;
  std::string frame_id;
};

struct Ros2Header {
  struct {
    std::int32_t sec;
    std::uint32_t nanosec;
  } stamp;
  std::string frame_id;
};

struct PointField {
  std::string name;
  std::uint32_t offset;
  std::uint8_t datatype;
  std::uint32_t count;
};

template <class Header>
struct PointCloud2 {
  Header header;
  std::uint32_t height, width;
  std::vector<PointField> fields;
  std::uint8_t is_bigendian;
  std::uint32_t point_step, row_step;
  std::vector<std::uint8_t> data;
};
