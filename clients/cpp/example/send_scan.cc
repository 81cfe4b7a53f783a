// Sends a KITTI scan (x, y, z and intensity as float32) and prints its pose and first normals.

#include <eigenframe/client.h>

#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Point {
  float x, y, z, intensity;
};

std::vector<Point> read_scan(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<Point> points;
  for (Point point; file.read(reinterpret_cast<char*>(&point), sizeof point);) {
    points.push_back(point);
  }
  if (points.empty() || file.gcount() != 0) {
    throw std::runtime_error(path + " cannot be read, or does not hold four float32 a point");
  }
  return points;
}

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: send_scan HOST:PORT SCAN.bin");
  const std::vector<Point> points = read_scan(argv[2]);
  const eigenframe::Client client(argv[1]);

  const eigenframe::Axes axes = client.axes(eigenframe::view(points));
  const eigenframe::Quaternion& turn = axes.quaternion;
  std::printf("center %.6f %.6f %.6f\n", axes.center[0], axes.center[1], axes.center[2]);
  std::printf("quaternion %.6f %.6f %.6f %.6f\n", turn.x, turn.y, turn.z, turn.w);

  eigenframe::NormalsOptions options;
  options.k = 20;
  const eigenframe::Normals result = client.normals(eigenframe::view(points), options);
  for (std::size_t row = 0; row < 5 && row < points.size(); ++row) {
    const auto [x, y, z] = result.normals[row];
    std::printf("normal %.6f %.6f %.6f\n", x, y, z);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "send_scan: %s\n", error.what());
  return 1;
}
