// One call under way, whatever carries it.
#pragma once

#include <google/protobuf/message_lite.h>

#include <chrono>
#include <memory>
#include <string>

namespace eigenframe::detail {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
using Message = google::protobuf::MessageLite;

struct Request {
  /// Without the cloud's data. Serialised messages merge when they are joined.
  std::string encoding{};
  /// That data, if there is a cloud. gRPC may still hold it after a call has been given up.
  std::shared_ptr<const std::string> points{};

  std::size_t size() const { return encoding.size() + (points ? points->size() : 0); }
};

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
  virtual void exchange(const Request& request, Message& reply, Deadline deadline) = 0;
  virtual void send(const Request& request, Deadline deadline) = 0;
  virtual void receive(Message& reply, Deadline deadline) = 0;
  virtual void cancel() = 0;
};

}  // namespace eigenframe::detail
