// One call under way, whatever carries it.
#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace eigenframe::detail {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Message = google::protobuf::MessageLite;
/// Shared, since gRPC may still hold them after a call has been given up.
using Bytes = std::shared_ptr<const std::string>;
/// Serialised messages of one type, which merge when they are joined.
using Pieces = std::vector<Bytes>;

inline Bytes share(std::string bytes) {
  return std::make_shared<const std::string>(std::move(bytes));
}

/// How a call has ended, where an answer was due. Connection makes an Error of it.
struct Failure {
  /// A gRPC status code.
  int code;
  std::string details;
  /// The server sent it, and not gRPC or a proxy.
  bool is_ours = false;
};

/// Each method but `cancel` is for one thread, and throws Failure.
class Call {
 public:
  virtual ~Call() = default;
  /// The one request of a unary call, and its reply.
  virtual void exchange(const Pieces& request, Message& reply, Deadline deadline) = 0;
  virtual void send(const Pieces& request, Deadline deadline) = 0;
  virtual void receive(Message& reply, Deadline deadline) = 0;
  virtual void cancel() = 0;
};

}  // namespace eigenframe::detail
