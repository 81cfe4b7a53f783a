#include "packing.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "eigenframe/errors.h"
#include "messages.h"

namespace eigenframe::detail {
namespace {

constexpr std::size_t kLargestMessage = std::numeric_limits<std::int32_t>::max() - (1 << 20);

/// Fields that lie side by side, and so are copied as one.
struct Run {
  const char* data;
  std::size_t bytes;
  std::size_t point_step;
  std::size_t row_step;
};

bool is_coordinate(const Field& field) {
  const std::string axes = "xyzXYZ";
  return field.name.size() == 1 && axes.find(field.name[0]) != std::string::npos;
}

bool is_sent(const Field& field, const CloudView& cloud, const std::vector<std::string>& needed) {
  const bool places_the_point = cloud.camera ? field.name == "depth" : is_coordinate(field);
  return places_the_point || field.name.rfind("vp_", 0) == 0 ||
         std::find(needed.begin(), needed.end(), field.name) != needed.end();
}

/// The server cannot see this mistake, since it gets each coordinate in a place of its own.
void check_apart(const Field& first, const Field& second) {
  const auto start = [](const Field& field) {
    return reinterpret_cast<std::uintptr_t>(field.data);
  };
  if (is_coordinate(first) && is_coordinate(second) &&
      start(first) < start(second) + value_bytes(second) &&
      start(second) < start(first) + value_bytes(first)) {
    throw InvalidInput("cloud fields '" + first.name + "' and '" + second.name +
                       "' overlap; give x, y and z each its own offset");
  }
}

void check_fields(const std::vector<Field>& fields, const CloudView& cloud) {
  if (cloud.height == 0 || cloud.width == 0) throw InvalidInput("cloud is empty: it has no points");
  if (fields.empty()) {
    throw InvalidInput("cloud needs fields x, y and z, or with a camera a field depth");
  }
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    const bool points_overlap = field->point_step < value_bytes(*field) && cloud.width > 1;
    if (!field->data || points_overlap) {
      throw InvalidInput("cloud field '" + field->name +
                         "' needs data, and a stride in bytes that is at least its size");
    }
    if (field->row_step && cloud.height > 1 && field->row_step / cloud.width < field->point_step) {
      throw InvalidInput("cloud field '" + field->name + "' has a row_step of " +
                         std::to_string(field->row_step) + " bytes, which is less than a row");
    }
    for (auto other = fields.begin(); other != field; ++other) check_apart(*other, *field);
  }
}

std::vector<Run> runs_of(const std::vector<Field>& fields, std::size_t width) {
  std::vector<Run> runs;
  for (const Field& field : fields) {
    const Run next{static_cast<const char*>(field.data), value_bytes(field), field.point_step,
                   field.row_step ? field.row_step : width * field.point_step};
    Run* last = runs.empty() ? nullptr : &runs.back();
    if (last && last->data + last->bytes == next.data && last->point_step == next.point_step &&
        last->row_step == next.row_step) {
      last->bytes += next.bytes;
    } else {
      runs.push_back(next);
    }
    if (width > 1 && runs.back().bytes > field.point_step) {
      throw InvalidInput("the points overlap: their stride is " + std::to_string(field.point_step) +
                         ", and it must be in bytes");
    }
  }
  return runs;
}

void gather(const Run& run, const CloudView& cloud, char* target, std::size_t target_step) {
  const auto copy = [&](auto bytes) {
    for (std::size_t row = 0; row < cloud.height; ++row) {
      const char* source = run.data + row * run.row_step;
      char* place = target + row * cloud.width * target_step;
      for (std::size_t column = 0; column < cloud.width; ++column) {
        std::memcpy(place + column * target_step, source + column * run.point_step, bytes);
      }
    }
  };
  // A size that the compiler knows becomes a move or two, in place of a call for every point.
  switch (run.bytes) {
    case 2:
      return copy(std::integral_constant<std::size_t, 2>());
    case 4:
      return copy(std::integral_constant<std::size_t, 4>());
    case 8:
      return copy(std::integral_constant<std::size_t, 8>());
    case 12:
      return copy(std::integral_constant<std::size_t, 12>());
    case 24:
      return copy(std::integral_constant<std::size_t, 24>());
    default:
      return copy(run.bytes);
  }
}

}  // namespace

std::size_t value_bytes(const Field& field) {
  switch (field.datatype) {
    case Datatype::kInt8:
    case Datatype::kUint8:
    case Datatype::kBool:
      return 1;
    case Datatype::kInt16:
    case Datatype::kUint16:
      return 2;
    case Datatype::kInt32:
    case Datatype::kUint32:
    case Datatype::kFloat32:
      return 4;
    case Datatype::kInt64:
    case Datatype::kUint64:
    case Datatype::kFloat64:
      return 8;
  }
  throw InvalidInput("cloud field '" + field.name + "' has datatype " +
                     std::to_string(static_cast<std::uint32_t>(field.datatype)) +
                     "; datatypes are 1 to 11 (7 is float32, 8 is float64)");
}

Request pack_cloud(const CloudView& cloud, const std::vector<std::string>& needed) {
  std::vector<Field> fields;
  std::copy_if(cloud.fields.begin(), cloud.fields.end(), std::back_inserter(fields),
               [&](const Field& field) { return is_sent(field, cloud, needed); });
  check_fields(fields, cloud);

  v1::StreamRequest request;  // The cloud has the same field number in every request.
  v1::PointCloud& message = *request.mutable_cloud();
  write(cloud, message);
  std::size_t point_bytes = 0;
  for (const Field& field : fields) {
    v1::PointField& sent = *message.add_fields();
    sent.set_name(field.name);
    sent.set_offset(point_bytes);
    sent.set_datatype(static_cast<std::uint32_t>(field.datatype));
    point_bytes += value_bytes(field);
  }
  if (cloud.width > kLargestMessage / point_bytes / cloud.height) {
    throw TooLarge("the cloud has over 2 GiB, which is all that a message can carry. Split it");
  }
  message.set_point_step(point_bytes);
  message.set_row_step(cloud.width * point_bytes);

  auto points = std::make_shared<std::string>(cloud.height * cloud.width * point_bytes, '\0');
  char* target = points->data();
  for (const Run& run : runs_of(fields, cloud.width)) {
    gather(run, cloud, target, point_bytes);
    target += run.bytes;
  }
  return {request.SerializeAsString(), points};
}

}  // namespace eigenframe::detail
