// Calls that gRPC carries.
#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <optional>
#include <string>

#include "call.h"
#include "eigenframe/client.h"

namespace eigenframe::detail {

std::shared_ptr<grpc::Channel> open_channel(const std::string& address,
                                            const std::optional<Tls>& tls);

std::unique_ptr<Call> grpc_call(std::shared_ptr<grpc::Channel> channel, const std::string& method);

}  // namespace eigenframe::detail
