// A sensor's frames, with any of the analyses run on each.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

#include "eigenframe/analyses.h"
#include "eigenframe/cloud.h"

namespace eigenframe {

struct StreamOptions {
  /// Drop a waiting frame when a newer one comes. Otherwise `send` holds the source back.
  bool live = false;
  /// For each frame. By default the client's.
  std::optional<Seconds> timeout{};
};

/// What became of one cloud: it has results, was dropped, or has an error.
struct Frame : Results {
  /// Its place in the stream, from 0.
  std::uint64_t index = 0;
  Header header;
  /// A newer frame overtook it, in a live stream.
  bool dropped = false;
  /// An eigenframe::Error, for std::rethrow_exception.
  std::exception_ptr error;

  bool ok() const { return !dropped && !error; }
};

/// Every cloud that is sent gives one Frame, in order, and each pose continues the last.
/// Any threads may send and receive. Frames are kept until they are received.
class EIGENFRAME_API Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  /// Abandons the frames that are under way.
  ~Stream();

  /// The cloud's memory may be reused when this returns. In a live stream it never waits.
  void send(const CloudView& cloud);

  /// Says that no more clouds will be sent.
  void finish();

  /// Waits for the next frame. There is none once the stream is finished and all are received.
  std::optional<Frame> receive();

  /// The next frame, if it has come.
  std::optional<Frame> try_receive();

 private:
  friend class Client;
  class Feed;
  explicit Stream(std::unique_ptr<Feed> feed);
  std::unique_ptr<Feed> feed_;
};

}  // namespace eigenframe
