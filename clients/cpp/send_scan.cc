// Sends a KITTI scan (x, y, z and intensity as float32) and prints its pose and first normals.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

#include "eigenframe/v1/service.grpc.pb.h"

namespace ef = eigenframe::v1;

constexpr uint32_t kPointBytes = 16;
constexpr uint32_t kFloat32 = 7;

[[noreturn]] void Fail(const std::string& message) {
  std::fprintf(stderr, "send_scan: %s\n", message.c_str());
  std::exit(1);
}

// A ROS node would copy these fields from its sensor_msgs::PointCloud2, one for one.
ef::PointCloud ReadScan(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  ef::PointCloud cloud;
  cloud.set_data(bytes.str());
  if (cloud.data().empty() || cloud.data().size() % kPointBytes) {
    Fail(path + " cannot be read, or does not hold four float32 values a point");
  }
  cloud.set_height(1);
  cloud.set_width(cloud.data().size() / kPointBytes);
  cloud.set_point_step(kPointBytes);
  for (const char* name : {"x", "y", "z"}) {
    ef::PointField* field = cloud.add_fields();
    field->set_name(name);
    field->set_offset(4 * (cloud.fields_size() - 1));
    field->set_datatype(kFloat32);
  }
  return cloud;
}

template <typename Request, typename Response>
Response Call(ef::EigenframeService::Stub& stub,
              grpc::Status (ef::EigenframeService::Stub::*method)(grpc::ClientContext*,
                                                                  const Request&, Response*),
              const Request& request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(60));
  Response response;
  const grpc::Status status = (stub.*method)(&context, request, &response);
  if (!status.ok()) Fail(status.error_message());
  return response;
}

int main(int argc, char** argv) {
  if (argc != 3) Fail("usage: send_scan HOST:PORT SCAN.bin");
  grpc::ChannelArguments settings;
  settings.SetMaxReceiveMessageSize(-1);  // The default, 4 MiB, is less than a dense scan's reply.
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  auto stub = ef::EigenframeService::NewStub(
      grpc::CreateCustomChannel(argv[1], grpc::InsecureChannelCredentials(), settings));

  ef::AxesRequest axes_request;
  *axes_request.mutable_cloud() = ReadScan(argv[2]);
  const auto axes = Call(*stub, &ef::EigenframeService::Stub::Axes, axes_request);
  const auto& turn = axes.quaternion();
  std::printf("center %.6f %.6f %.6f\n", axes.center().x(), axes.center().y(), axes.center().z());
  std::printf("quaternion %.6f %.6f %.6f %.6f\n", turn.x(), turn.y(), turn.z(), turn.w());

  ef::NormalsRequest normals_request;
  normals_request.mutable_cloud()->Swap(axes_request.mutable_cloud());
  normals_request.set_k(20);
  const auto result = Call(*stub, &ef::EigenframeService::Stub::Normals, normals_request);
  for (uint64_t row = 0; row < std::min<uint64_t>(5, result.normals().shape(0)); ++row) {
    float normal[3];
    std::memcpy(normal, result.normals().data().data() + row * sizeof normal, sizeof normal);
    std::printf("normal %.6f %.6f %.6f\n", normal[0], normal[1], normal[2]);
  }
}
