// Calls that shared memory carries, to a server on this machine.
#pragma once

#include <grpcpp/channel.h>
#include <sys/types.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "call.h"
#include "shared_link.h"

namespace eigenframe::detail {

/// A client's links, one for each call under way. It must outlive its calls.
class SharedLinks {
 public:
  SharedLinks(const std::string& address, std::shared_ptr<grpc::Channel> channel);

  /// Null if gRPC must carry the call.
  std::unique_ptr<Call> open(const std::string& method, Deadline deadline);

  void give_back(std::unique_ptr<SharedLink> link);

 private:
  std::unique_ptr<SharedLink> idle_link();
  std::unique_ptr<SharedLink> new_link(Deadline deadline);
  bool confirm(const SharedLink& link, Deadline deadline) const;

  const std::shared_ptr<grpc::Channel> channel_;
  const pid_t process_;
  /// The server's second socket. Empty if the address may stand for several machines.
  std::string place_;
  std::uint32_t port_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<SharedLink>> idle_;
  Clock::time_point ask_again_at_;
};

}  // namespace eigenframe::detail
