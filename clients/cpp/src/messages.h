// The public types as protobuf's messages, and back.
#pragma once

#include <string>
#include <vector>

#include "eigenframe/client.h"
#include "eigenframe/v1/info.pb.h"
#include "eigenframe/v1/stream.pb.h"

namespace eigenframe::detail {

/// All but the points and their layout.
void write(const CloudView& from, v1::PointCloud& to);
void write(const AxesOptions& from, v1::AxesRequest& to);
void write(const SegmentsOptions& from, v1::SegmentsRequest& to);
void write(const NormalsOptions& from, v1::NormalsRequest& to);
void write(const FeaturesOptions& from, v1::FeaturesRequest& to);
void write(const VoxelsOptions& from, v1::VoxelsRequest& to);
void write(const LocalizabilityOptions& from, v1::LocalizabilityRequest& to);
void write(const Analyses& from, v1::Analyses& to);

void read(const v1::AxesResponse& from, Axes& to);
void read(const v1::SegmentsResponse& from, Segments& to);
void read(const v1::NormalsResponse& from, Normals& to);
void read(const v1::FeaturesResponse& from, Features& to);
void read(const v1::VoxelsResponse& from, Voxels& to);
void read(const v1::LocalizabilityResponse& from, Localizability& to);
void read(const v1::Results& from, Results& to);
void read(const v1::InfoResponse& from, Info& to);

/// The fields of a cloud that these options name.
std::vector<std::string> needed_fields(const SegmentsOptions& options);
std::vector<std::string> needed_fields(const LocalizabilityOptions& options);
std::vector<std::string> needed_fields(const Analyses& analyses);

}  // namespace eigenframe::detail
