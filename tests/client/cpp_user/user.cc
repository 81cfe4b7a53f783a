// Usage: user SCENARIO ADDRESS [CA [CERT KEY]], in a folder of inputs. test_cpp.py judges what it
// prints.

#include <eigenframe/client.h>

#include <Eigen/Core>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "json.h"
#include "look_alikes.h"

namespace ef = eigenframe;
using namespace std::chrono_literals;

template <class Row>
std::vector<Row> load(const std::string& path) {
  std::vector<Row> rows(std::filesystem::file_size(path) / sizeof(Row));
  std::ifstream(path).read(reinterpret_cast<char*>(rows.data()), rows.size() * sizeof(Row));
  return rows;
}

template <class Row>
void load(std::vector<Row>& rows, const std::string& path) {
  rows = load<Row>(path);
}

template <class Inner>
void load(std::array<Inner, 3>& value, const std::string& path) {
  value = load<std::array<Inner, 3>>(path).front();
}

template <class Value>
void load(std::optional<Value>& value, const std::string& path) {
  load(value.emplace(), path);
}

#include "generated.h"

template <class Attempt>
std::string error_from(Attempt attempt) {
  try {
    attempt();
    return "none";
  } catch (const ef::TooLarge& error) {
    return std::string("TooLarge: ") + error.what();
  } catch (const ef::InvalidInput& error) {
    return std::string("InvalidInput: ") + error.what();
  } catch (const ef::Unavailable& error) {
    return std::string("Unavailable: ") + error.what();
  } catch (const ef::Overloaded& error) {
    return std::string("Overloaded: ") + error.what();
  } catch (const ef::DeadlineExceeded& error) {
    return std::string("DeadlineExceeded: ") + error.what();
  }
}

/// An error's text may hold quotes, so it goes on a line of its own kind.
template <class Attempt>
void report_error(const std::string& name, Attempt attempt) {
  std::cout << name << '\t' << error_from(attempt) << std::endl;
}

void report_frame(const ef::Frame& frame) {
  const std::string name = std::to_string(frame.index);
  if (frame.error) return report_error(name, [&] { std::rethrow_exception(frame.error); });
  if (frame.dropped) return report(name, std::string("dropped"));
  report(name, static_cast<const ef::Results&>(frame));
}

/// As `pointcloud2` in support/messages.py lays it out.
template <class Header>
PointCloud2<Header> message_of(const Header& header, std::uint32_t count) {
  const std::vector<PointField> fields{
      {"z", 1, 7, 0}, {"ring", 10, 4, 0}, {"x", 33, 7, 0}, {"y", 17, 7, 0}};
  return {header, 4,  count / 4,          fields,
          true,   48, 48 * count / 4 + 7, load<std::uint8_t>("message")};
}

void options(const ef::Client& client) {
  const auto points = load<PclPoint>("records");
  ef::CloudView cloud = ef::view(points);
  cloud.header = {"lidar", 1'700'000'000'000'000'005, 9};
  cloud.height = 20;
  cloud.width /= 20;
  run_cases(client, cloud);
  report("info", client.info());
}

void layouts(const ef::Client& client) {
  const auto send = [&](const std::string& name, const ef::CloudView& cloud) {
    report(name, client.normals(cloud, {10}));
  };
  const auto points = load<ef::Vector3f>("points");
  const Eigen::Index count = points.size();
  const Eigen::Map<const Eigen::Matrix3Xf> columns(points[0].data(), 3, count);
  const Eigen::MatrixXf rows = columns.transpose();
  Eigen::MatrixXd wide = Eigen::MatrixXd::Zero(6, count);
  wide.middleRows(2, 3) = columns.cast<double>();
  std::vector<Eigen::Vector3d> vectors;
  for (const auto& [x, y, z] : points) vectors.emplace_back(x, y, z);
  send("pointer", ef::view(points[0].data(), count));
  send("columns", ef::view_columns(columns));
  send("rows", ef::view_rows(rows));
  send("transposed", ef::view_rows(columns.transpose()));
  send("block", ef::view_columns(wide.middleRows(2, 3)));
  send("vectors", ef::view(vectors));

  PclCloud pcl{{9, 1'700'000'000'000'005, "lidar"}, {}, std::uint32_t(count / 4), 4};
  for (const PclPoint& point : load<PclPoint>("records")) pcl.points.push_back(point);
  pcl.sensor_origin_ << 1, 2, 30, 0;
  send("pcl", ef::view(pcl));
  send("ros1", ef::view(message_of(Ros1Header{9, {1'700'000'000, 5}, "lidar"}, count)));
  send("ros2", ef::view(message_of(Ros2Header{{1'700'000'000, 5}, "lidar"}, count)));

  const auto pixels = load<std::uint16_t>("depth");
  const ef::DepthCamera camera{{{{50, 0, 15}, {0, 50, 10}, {0, 0, 1}}}, 0.002};
  send("depth", ef::view_depth(pixels.data(), 20, 30, camera, 32 * sizeof pixels[0]));

  ef::CloudView cloud = ef::view(points);
  cloud.up = {0, -1, 0};
  cloud.keep_zeros = true;
  send("up", cloud);
  cloud = ef::view(points);
  cloud.scan_viewpoints = {{0, 0, 50}, {0, 0, -50}};
  cloud.scan_sizes = {100, count - 100};
  send("scans", cloud);
  cloud = ef::view(points);
  cloud.add_field("vp_x", &rows(0, 1))
      .add_field("vp_y", &rows(0, 2))
      .add_field("vp_z", &rows(0, 0));
  send("viewpoints", cloud);
  const std::vector<float> level(count, 1);
  cloud = ef::view(&rows(0, 0), &rows(0, 1), level.data(), count);
  cloud.planar = true;
  send("planar", cloud);
}

void refusals(const ef::Client& client) {
  const auto points = load<ef::Vector3f>("points");
  const ef::CloudView cloud = ef::view(points);
  const auto message = message_of(Ros2Header{}, points.size());
  const auto damaged = [&](const std::string& name, auto damage) {
    auto copy = message;
    damage(copy);
    report_error(name, [&] { client.axes(ef::view(copy)); });
  };
  damaged("short", [](auto& copy) { copy.data.resize(copy.data.size() - 8); });
  damaged("outside", [](auto& copy) { copy.fields[0].offset = 45; });
  damaged("overlap", [](auto& copy) { copy.fields[0].offset = 35; });
  damaged("datatype", [](auto& copy) { copy.fields[0].datatype = 12; });
  damaged("row_step", [](auto& copy) { copy.row_step = 48; });
  damaged("no z", [](auto& copy) { copy.fields[0].name = "height"; });
  report_error("empty", [&] { client.axes(ef::view(std::vector<PclPoint>())); });
  report_error("stride", [&] { client.axes(ef::view(points[0].data(), points.size(), 4)); });
  report_error("sideways", [&] { ef::view_rows(Eigen::MatrixXf(3, 50)); });
  report_error("k", [&] { client.normals(cloud, {1}); });
  report_error("max_k", [&] { client.normals(ef::view(load<ef::Vector3f>("large")), {5000}); });
  report_error("late", [&] { client.normals(cloud, {}, 1us); });
  report_error("timeout", [&] { client.axes(cloud, {}, -1s); });
  report_error("address", [&] { ef::Client("nowhere"); });
  report_error("analyses", [&] { client.stream({}); });
  report_error("afterwards", [&] { client.axes(cloud); });
}

/// Several threads at once, with replies past gRPC's usual limit.
void large(const ef::Client& client) {
  const auto points = load<ef::Vector3f>("large");
  ef::NormalsOptions options{10};
  options.outputs = {ef::Output::kCovariances};
  std::vector<std::thread> threads;
  for (const char* name : {"first", "second"}) {
    threads.emplace_back([&, name] {
      const auto rows = client.normals(ef::view(points), options).covariances;
      std::ofstream(name).write(reinterpret_cast<const char*>(rows.data()), rows.size() * 36);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

/// Each line of the input names a file to send, or is "receive".
void stream(const ef::Client& client, const ef::StreamOptions& options) {
  ef::Analyses analyses;
  analyses.axes.emplace();
  analyses.segments.emplace().label_field = "label";
  analyses.normals.emplace().k = 10;
  analyses.features.emplace().k = {5, 10};
  analyses.voxels.emplace();
  analyses.localizability.emplace().stored_normals = true;
  ef::Stream stream = client.stream(analyses, options);
  for (std::string line; std::getline(std::cin, line);) {
    if (line == "abandon") return;
    if (line == "receive") {
      report_frame(*stream.receive());
    } else if (line == "poll") {
      report("polled", stream.try_receive().has_value());
    } else {
      stream.send(ef::view(load<PclPoint>(line)));
    }
  }
  stream.finish();
  while (const auto frame = stream.receive()) report_frame(*frame);
}

int main(int argc, char** argv) {
  const std::string scenario = argv[1];
  ef::ClientOptions settings;
  settings.shared_memory = !std::getenv("PLAIN_GRPC");
  if (argc > 3) settings.tls = ef::Tls{argv[3], argc > 4 ? argv[4] : "", argc > 4 ? argv[5] : ""};
  if (scenario == "connect") {
    const auto points = load<ef::Vector3f>("points");
    report_error("outcome", [&] { ef::Client(argv[2], settings).axes(ef::view(points)); });
    return 0;
  }
  const ef::Client client(argv[2], settings);
  if (scenario == "options") options(client);
  if (scenario == "layouts") layouts(client);
  if (scenario == "refusals") refusals(client);
  if (scenario == "large") large(client);
  if (scenario == "replay") stream(client, {});
  if (scenario == "live") stream(client, {true});
  if (scenario == "hasty") stream(client, {false, 200ms});
}
