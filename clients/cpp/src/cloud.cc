// The checks that keep a view inside the memory that it was made from.

#include <string>

#include "eigenframe/adapters.h"
#include "packing.h"

namespace eigenframe::detail {
namespace {

std::size_t checked_row_step(const CloudView& cloud, const Records& records) {
  using std::to_string;
  const std::size_t row_bytes = cloud.width * records.point_step;
  if (cloud.height == 0 || row_bytes == 0) return 0;
  // Some drivers write a wrong row_step. A single row needs none, nor does data with no padding.
  const bool is_certain = cloud.height == 1 || records.size == cloud.height * row_bytes;
  const std::size_t row_step = is_certain ? row_bytes : records.row_step;
  if (row_step < row_bytes) {
    throw InvalidInput("cloud.row_step is " + to_string(row_step) +
                       ", less than width x point_step = " + to_string(row_bytes));
  }
  if (records.size < row_bytes || (records.size - row_bytes) / row_step < cloud.height - 1) {
    throw InvalidInput("cloud.data is too short: " + to_string(records.size) +
                       " bytes do not hold height " + to_string(cloud.height) + ", width " +
                       to_string(cloud.width) + " and point_step " + to_string(records.point_step));
  }
  return row_step;
}

}  // namespace

void add_record_field(CloudView& cloud, const Records& records, const std::string& name,
                      std::size_t offset, std::uint32_t datatype, std::size_t count) {
  const bool is_padding = name.empty() || name == "_";  // By PCL's convention.
  if (is_padding || count > 1) return;
  Field field{name, static_cast<Datatype>(datatype), nullptr, records.point_step,
              checked_row_step(cloud, records)};
  if (offset + value_bytes(field) > records.point_step) {
    throw InvalidInput("cloud field '" + name + "' at offset " + std::to_string(offset) +
                       " ends outside point_step " + std::to_string(records.point_step));
  }
  if (offset < records.size) field.data = records.data + offset;
  cloud.fields.push_back(field);
}

void check_matrix(std::ptrdiff_t values, std::ptrdiff_t point_stride, std::ptrdiff_t value_stride) {
  if (values != 3 && values != 4) {
    throw InvalidInput("the matrix has " + std::to_string(values) +
                       " values a point, not 3 or 4: use view_rows for N x 3, and view_columns "
                       "for 3 x N");
  }
  if (point_stride < 0 || value_stride < 0) throw InvalidInput("the matrix has a negative stride");
}

}  // namespace eigenframe::detail
