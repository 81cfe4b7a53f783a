// A view's points, gathered straight into the bytes of a request.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "call.h"
#include "eigenframe/cloud.h"

namespace eigenframe::detail {

/// Throws InvalidInput for a datatype that is not known.
std::size_t value_bytes(const Field& field);

/// Any request with only its cloud set. Beside the coordinates and viewpoints, the fields in
/// `needed` travel.
Request pack_cloud(const CloudView& cloud, const std::vector<std::string>& needed);

}  // namespace eigenframe::detail
