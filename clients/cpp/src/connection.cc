#include "connection.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <thread>

namespace eigenframe::detail {
namespace {

/// A longer one would overflow the clock.
constexpr Seconds kLongestTimeout{1e8};

bool starts_with(const std::string& text, const std::string& start) {
  return text.rfind(start, 0) == 0;
}

const std::string& checked_address(const std::string& address) {
  if (address.find(':') == std::string::npos || starts_with(address, "http://") ||
      starts_with(address, "https://")) {
    throw InvalidInput("the address must be HOST:PORT or unix:PATH, got '" + address + "'");
  }
  return address;
}

std::string text_of(Seconds time) {
  std::ostringstream text;
  text << time.count() << " s";
  return text.str();
}

}  // namespace

Deadline after(Seconds timeout) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
}

std::exception_ptr error_of(int code, const std::string& details) {
  using std::make_exception_ptr;
  const std::string busy = "overloaded: ";
  switch (code) {
    case grpc::INVALID_ARGUMENT:
      return make_exception_ptr(InvalidInput(details));
    case grpc::RESOURCE_EXHAUSTED:
      return make_exception_ptr(TooLarge(details));
    case grpc::DEADLINE_EXCEEDED:
      return make_exception_ptr(DeadlineExceeded(details));
    case grpc::UNAVAILABLE:
      if (!starts_with(details, busy)) return make_exception_ptr(Unavailable(details));
      return make_exception_ptr(Overloaded(details.substr(busy.size())));
    default:
      return make_exception_ptr(ServerError(details + " (status " + std::to_string(code) + ")"));
  }
}

Connection::Connection(const std::string& address, const ClientOptions& options)
    : address_(checked_address(address)),
      options_(options),
      channel_(open_channel(address, options.tls)),
      links_(address, channel_) {
  timeout(options.timeout);
}

Seconds Connection::timeout(Client::Timeout given) const {
  const Seconds timeout = given.value_or(options_.timeout);
  if (!(timeout.count() > 0 && std::isfinite(timeout.count()))) {
    throw InvalidInput("timeout must be positive and finite, got " + text_of(timeout));
  }
  return std::min(timeout, kLongestTimeout);
}

std::unique_ptr<Call> Connection::open(const std::string& method, Deadline deadline) {
  const bool may_share = options_.shared_memory && method != "Info";  // Only gRPC has that one.
  std::unique_ptr<Call> shared = may_share ? links_.open(method, deadline) : nullptr;
  return shared ? std::move(shared) : grpc_call(channel_, method);
}

void Connection::exchange(const std::string& method, const Request& request, Message& reply,
                          Seconds timeout) {
  Retries retries(timeout, kReconnectPatience);
  while (true) {
    try {
      return open(method, retries.deadline())->exchange(request, reply, retries.deadline());
    } catch (const Failure& failure) {
      const std::exception_ptr error = translated(failure, timeout);
      const std::optional<Seconds> pause = retries.pause_after(error);
      if (!pause) std::rethrow_exception(error);
      std::this_thread::sleep_for(*pause);
    }
  }
}

std::exception_ptr Connection::translated(const Failure& failure, Seconds timeout) const {
  const auto& [code, details, is_ours] = failure;
  const std::exception_ptr error = error_of(code, details);
  if (code == grpc::DEADLINE_EXCEEDED) {
    return error_of(code,
                    "no answer from " + address_ + " within the timeout of " + text_of(timeout));
  }
  if (is_ours || is_a<Overloaded>(error)) return error;
  if (code == grpc::RESOURCE_EXHAUSTED) {  // gRPC refuses such a message before the server sees it.
    return error_of(code, "the request is too large, probably for --max-message-mib (" + details +
                              "). Split it, or raise the limit");
  }
  // The last three are what gRPC makes of a connection that breaks during a call.
  if (code == grpc::UNAVAILABLE || code == grpc::CANCELLED || code == grpc::UNKNOWN ||
      code == grpc::INTERNAL) {
    const std::string hint =
        options_.tls ? " with TLS? It needs a certificate for this name from the given authority, "
                       "and may ask for a client certificate"
                     : ", open to this user, and without TLS?";
    return error_of(grpc::UNAVAILABLE, "no server answers at " + address_ +
                                           "; is `eigenframe serve` running there" + hint + " (" +
                                           details + ")");
  }
  return error;
}

std::optional<Seconds> Retries::pause_after(const std::exception_ptr& error) {
  const Clock::time_point now = Clock::now();
  if (is_a<Overloaded>(error)) {
    away_since_.reset();
    pause_seconds_ = std::clamp(2 * pause_seconds_, 0.2, 2.0);
  } else if (is_a<Unavailable>(error)) {
    away_since_ = away_since_.value_or(now);
    pause_seconds_ = std::min(2 * pause_seconds_, 0.25);
    if (now - *away_since_ > patience_) return std::nullopt;
  } else {
    return std::nullopt;
  }
  std::random_device source;
  const Seconds pause{pause_seconds_ * std::uniform_real_distribution<>(0.5, 1.0)(source)};
  if (2 * pause > deadline_ - now) return std::nullopt;
  return pause;
}

}  // namespace eigenframe::detail
