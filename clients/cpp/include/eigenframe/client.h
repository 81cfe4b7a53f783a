// The client of an eigenframe server. This header brings in all the others.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "eigenframe/adapters.h"
#include "eigenframe/analyses.h"
#include "eigenframe/cloud.h"
#include "eigenframe/errors.h"
#include "eigenframe/stream.h"

namespace eigenframe {
namespace detail {
class Connection;
}

/// Paths of PEM files. With none, the public authorities are trusted.
struct Tls {
  /// The authority that signed the server's certificate.
  std::string ca{};
  /// This client's certificate and private key, for a server that asks for them.
  std::string cert{};
  std::string key{};
};

struct ClientOptions {
  /// How long a call may take, its repeats included.
  Seconds timeout{60};
  /// How to secure the connection. By default it is not.
  std::optional<Tls> tls{};
  /// Let it carry calls where the server proves to be on this machine. If false, gRPC always does.
  bool shared_memory = true;
};

/// A server's release, and its limits by the names of their settings.
struct Info {
  std::string version;
  std::uint32_t threads = 0;
  std::uint64_t max_message_mib = 0;
  std::uint64_t max_points = 0;
  std::uint64_t max_k = 0;
  std::uint64_t max_width = 0;
  std::uint64_t max_memory_mib = 0;
  double max_seconds = 0;
  std::uint64_t max_calls = 0;
  std::uint64_t max_queue = 0;
};

/// Threads may share a client, and its copies share its connection. A call is repeated while the
/// server is busy, and for 1.5 seconds if it is absent. One that fails throws an Error.
class EIGENFRAME_API Client {
 public:
  /// By default the client's.
  using Timeout = std::optional<Seconds>;

  /// `address` is "HOST:PORT" or "unix:PATH". The first call connects.
  explicit Client(const std::string& address, const ClientOptions& options = {});

  /// The principal axes of a whole cloud, with its pose, box and best-fit plane.
  Axes axes(const CloudView& cloud, const AxesOptions& options = {}, Timeout timeout = {}) const;

  /// The same for every labelled segment.
  Segments segments(const CloudView& cloud, const SegmentsOptions& options,
                    Timeout timeout = {}) const;

  /// A normal for every point, and whatever else its neighbourhood tells.
  Normals normals(const CloudView& cloud, const NormalsOptions& options = {},
                  Timeout timeout = {}) const;

  /// The shape of every point's neighbourhood, at several scales or at the clearest one.
  Features features(const CloudView& cloud, const FeaturesOptions& options = {},
                    Timeout timeout = {}) const;

  /// The count, mean, covariance and normal of every occupied voxel.
  Voxels voxels(const CloudView& cloud, const VoxelsOptions& options = {},
                Timeout timeout = {}) const;

  /// The translations and rotations that a scan constrains weakly.
  Localizability localizability(const CloudView& cloud, const LocalizabilityOptions& options = {},
                                Timeout timeout = {}) const;

  /// Opens a stream, which may outlive the client.
  Stream stream(const Analyses& analyses, const StreamOptions& options = {}) const;

  Info info(Timeout timeout = {}) const;

 private:
  std::shared_ptr<detail::Connection> connection_;
};

}  // namespace eigenframe
