#include "shared_call.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>

#include "grpc_call.h"

namespace eigenframe::detail {
namespace {

constexpr std::chrono::seconds kLongestHandshake{2};
/// After a server has had no region to give, or has proved not to be the one that is called.
constexpr std::chrono::seconds kAskAgain{5};

bool is_one_machine(const std::string& host) {
  in_addr numeric;
  return host == "localhost" || host[0] == '[' || inet_pton(AF_INET, host.c_str(), &numeric) == 1;
}

/// It gives its link back if the call has succeeded, and otherwise closes it.
class SharedCall : public Call {
 public:
  SharedCall(std::unique_ptr<SharedLink> link, SharedLinks& links, const std::string& method)
      : link_(std::move(link)), links_(links) {
    envelope_.set_method(method);
  }

  ~SharedCall() override {
    if (has_succeeded_) {
      links_.give_back(std::move(link_));
    } else {
      link_->end();  // A fork's copies of the sockets would keep it open.
    }
  }

  void exchange(const Request& request, Message& reply, Deadline deadline) override {
    envelope_.set_last(true);
    send(request, deadline);
    has_succeeded_ = link_->receive(reply, deadline);
  }

  void send(const Request& request, Deadline deadline) override {
    link_->send(std::exchange(envelope_, {}), request, deadline);
  }

  void receive(Message& reply, Deadline deadline) override { link_->receive(reply, deadline); }

  void cancel() override { link_->end(); }

 private:
  std::unique_ptr<SharedLink> link_;
  SharedLinks& links_;
  /// For the next request.
  v1::Envelope envelope_;
  bool has_succeeded_ = false;
};

}  // namespace

SharedLinks::SharedLinks(const std::string& address, std::shared_ptr<grpc::Channel> channel)
    : channel_(std::move(channel)), process_(getpid()) {
  const std::size_t colon = address.rfind(':');
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (address.rfind(scheme, 0) == 0) {
      place_ = address.substr(scheme.size()) + ".shm";
      return;
    }
  }
  if (is_one_machine(address.substr(0, colon))) {
    port_ = std::strtoul(address.c_str() + colon + 1, nullptr, 10);
    place_ = '\0' + ("eigenframe:" + std::to_string(port_));
  }
}

std::unique_ptr<Call> SharedLinks::open(const std::string& method, Deadline deadline) {
  // A fork's links are its parent's, and in use there.
  if (place_.empty() || getpid() != process_) return nullptr;
  std::unique_ptr<SharedLink> link = idle_link();
  if (!link) link = new_link(deadline);
  return link ? std::make_unique<SharedCall>(std::move(link), *this, method) : nullptr;
}

void SharedLinks::give_back(std::unique_ptr<SharedLink> link) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(link));
}

std::unique_ptr<SharedLink> SharedLinks::idle_link() {
  const std::lock_guard lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<SharedLink> link = std::move(idle_.back());
    idle_.pop_back();
    if (!link->has_ended()) return link;
  }
  return nullptr;
}

std::unique_ptr<SharedLink> SharedLinks::new_link(Deadline deadline) {
  if (const std::lock_guard lock(mutex_); Clock::now() < ask_again_at_) return nullptr;
  const Deadline limit = std::min(deadline, Clock::now() + kLongestHandshake);
  std::unique_ptr<SharedLink> link;
  try {
    link = SharedLink::connect(place_, limit);
    if (!link || confirm(*link, limit)) return link;
  } catch (const Failure& failure) {
    const bool may_be_starting = link && failure.code == grpc::UNAVAILABLE;
    if (may_be_starting || Clock::now() >= deadline) return nullptr;
  }
  const std::lock_guard lock(mutex_);
  ask_again_at_ = Clock::now() + kAskAgain;
  return nullptr;
}

bool SharedLinks::confirm(const SharedLink& link, Deadline deadline) const {
  v1::ConfirmRegionRequest request;
  request.set_token(link.greeting().token());
  request.set_port(port_);
  v1::ConfirmRegionResponse response;
  grpc_call(channel_, "ConfirmRegion")->exchange({request.SerializeAsString()}, response, deadline);
  return response.confirmed();
}

}  // namespace eigenframe::detail
