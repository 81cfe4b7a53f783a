// The way to a server, and what to make of a call that fails on it.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "call.h"
#include "eigenframe/client.h"
#include "grpc_call.h"
#include "shared_call.h"

namespace eigenframe::detail {

/// How long a call waits for a server that is away. It exceeds the channel's longest back-off.
constexpr Seconds kReconnectPatience{1.5};

Deadline after(Seconds timeout);

/// The Error that a gRPC status code stands for.
std::exception_ptr error_of(int code, const std::string& details);

template <class Kind>
bool is_a(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Kind&) {
    return true;
  } catch (...) {
    return false;
  }
}

class Connection {
 public:
  Connection(const std::string& address, const ClientOptions& options);

  /// The given one, checked, or else the client's.
  Seconds timeout(Client::Timeout given) const;

  /// Through shared memory where the server offers it, and otherwise through gRPC.
  std::unique_ptr<Call> open(const std::string& method, Deadline deadline);

  /// A unary call, repeated while that may help. The server keeps no state, so a repeat is safe.
  void exchange(const std::string& method, const Request& request, Message& reply, Seconds timeout);

  std::exception_ptr translated(const Failure& failure, Seconds timeout) const;

 private:
  const std::string address_;
  const ClientOptions options_;
  const std::shared_ptr<grpc::Channel> channel_;
  SharedLinks links_;
};

/// Back-off with jitter: for a busy server until the deadline, for an absent one for `patience`.
class Retries {
 public:
  Retries(Seconds timeout, Seconds patience) : deadline_(after(timeout)), patience_(patience) {}

  Deadline deadline() const { return deadline_; }

  /// How long to pause before the next attempt. None if there should be no other.
  std::optional<Seconds> pause_after(const std::exception_ptr& error);

 private:
  Deadline deadline_;
  Seconds patience_;
  double pause_seconds_ = 0.02;
  std::optional<Clock::time_point> away_since_;
};

}  // namespace eigenframe::detail
