#include "grpc_call.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <fstream>
#include <sstream>

#include "eigenframe/v1/stream.pb.h"

namespace eigenframe::detail {
namespace {

constexpr char kService[] = "/eigenframe.v1.EigenframeService/";
constexpr char kOurStatus[] = "eigenframe-status";

/// gRPC would say only that the connection failed.
std::string read_pem(const std::string& path) {
  if (path.empty()) return "";
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  if (text.str().find("-----BEGIN ") == std::string::npos) {
    throw InvalidInput(path + " cannot be read, or is not a PEM file");
  }
  return text.str();
}

std::shared_ptr<grpc::ChannelCredentials> credentials_of(const std::optional<Tls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  if (tls->cert.empty() != tls->key.empty()) {
    throw InvalidInput("a client certificate needs both its cert and its key");
  }
  return grpc::SslCredentials({read_pem(tls->ca), read_pem(tls->key), read_pem(tls->cert)});
}

/// The key and the length, each a varint, that precede a field's bytes.
std::string field_prefix(int number, std::size_t size) {
  constexpr std::size_t kDelimited = 2;
  constexpr std::size_t kContinues = 0x80;
  std::string prefix;
  for (std::size_t value : {number << 3 | kDelimited, size}) {
    for (; value >= kContinues; value >>= 7) prefix += static_cast<char>(value | kContinues);
    prefix += static_cast<char>(value);
  }
  return prefix;
}

/// The points follow as a second `cloud`, which merges with the first. They are not copied.
grpc::ByteBuffer as_buffer(const Request& request) {
  std::vector<grpc::Slice> slices{grpc::Slice(request.encoding)};
  if (request.points) {
    using Kept = std::shared_ptr<const std::string>;
    const std::size_t size = request.points->size();
    const std::string inner = field_prefix(v1::PointCloud::kDataFieldNumber, size);
    slices.emplace_back(field_prefix(v1::StreamRequest::kCloudFieldNumber, inner.size() + size) +
                        inner);
    const auto release = [](void* kept) { delete static_cast<Kept*>(kept); };
    slices.emplace_back(const_cast<char*>(request.points->data()), size, release,
                        new Kept(request.points));
  }
  return grpc::ByteBuffer(slices.data(), slices.size());
}

/// One operation is under way at a time, so the queue's next event is always its end.
class GrpcCall : public Call {
 public:
  GrpcCall(std::shared_ptr<grpc::Channel> channel, const std::string& method)
      : stub_(std::move(channel)), method_(kService + method) {}

  ~GrpcCall() override {
    cancel();
    if (stream_ && !has_ended_) finish(Clock::now());
    queue_.Shutdown();
    void* tag;
    for (bool succeeded; queue_.Next(&tag, &succeeded);) continue;
  }

  void exchange(const Request& request, Message& reply, Deadline deadline) override {
    context_.set_deadline(on_system_clock(deadline));
    grpc::ByteBuffer buffer;
    grpc::Status status;
    const auto call = stub_.PrepareUnaryCall(&context_, method_, as_buffer(request), &queue_);
    call->StartCall();
    call->Finish(&buffer, &status, this);
    await(deadline);
    if (!status.ok()) throw failure_of(status);
    parse(buffer, reply);
  }

  void send(const Request& request, Deadline deadline) override {
    if (!stream_) {
      stream_ = stub_.PrepareCall(&context_, method_, &queue_);
      stream_->StartCall(this);
      if (!await(deadline)) throw finish(deadline);
    }
    // If the call has ended, the replies that came before its end are still to be received.
    if (!is_writable_) return;
    stream_->Write(as_buffer(request), this);
    is_writable_ = await(deadline);
  }

  void receive(Message& reply, Deadline deadline) override {
    grpc::ByteBuffer buffer;
    stream_->Read(&buffer, this);
    if (!await(deadline)) throw finish(deadline);
    parse(buffer, reply);
  }

  void cancel() override { context_.TryCancel(); }

 private:
  static std::chrono::system_clock::time_point on_system_clock(Deadline deadline) {
    using std::chrono::system_clock;
    return system_clock::now() +
           std::chrono::duration_cast<system_clock::duration>(deadline - Clock::now());
  }

  static void parse(grpc::ByteBuffer& buffer, Message& reply) {
    grpc::ProtoBufferReader reader(&buffer);
    if (!reply.ParseFromZeroCopyStream(&reader)) throw ServerError("the reply cannot be read");
  }

  /// Whether the operation succeeded. At the deadline the call is cancelled, which ends it.
  bool await(Deadline deadline) {
    void* tag;
    bool succeeded = false;
    if (queue_.AsyncNext(&tag, &succeeded, on_system_clock(deadline)) == queue_.TIMEOUT) {
      is_late_ = true;
      cancel();
      queue_.Next(&tag, &succeeded);
    }
    return succeeded;
  }

  Failure finish(Deadline deadline) {
    grpc::Status status;
    has_ended_ = true;
    stream_->Finish(&status, this);
    await(deadline);
    return failure_of(status.ok() ? grpc::Status(grpc::UNAVAILABLE, "it ended the stream")
                                  : status);
  }

  Failure failure_of(const grpc::Status& status) const {
    if (is_late_) return {grpc::DEADLINE_EXCEEDED, ""};
    const bool is_ours = context_.GetServerTrailingMetadata().count(kOurStatus) > 0;
    return {status.error_code(), status.error_message(), is_ours};
  }

  grpc::GenericStub stub_;
  const std::string method_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool is_writable_ = true;
  bool is_late_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::shared_ptr<grpc::Channel> open_channel(const std::string& address,
                                            const std::optional<Tls>& tls) {
  grpc::ChannelArguments settings;
  settings.SetMaxReceiveMessageSize(-1);
  settings.SetMaxSendMessageSize(-1);
  settings.SetInt("grpc.http2.max_frame_size", 4 << 20);  // Or a reply comes in frames of 16 KiB.
  settings.SetLoadBalancingPolicyName("round_robin");     // Over the replicas under one name.
  settings.SetInt("grpc.enable_http_proxy", 0);           // http_proxy would capture even loopback.
  settings.SetInt("grpc.enable_retries", 0);              // Ours know which refusals are worth it.
  settings.SetInt("grpc.initial_reconnect_backoff_ms", 100);
  settings.SetInt("grpc.max_reconnect_backoff_ms", 1000);
  settings.SetInt("grpc.min_reconnect_backoff_ms", 5000);  // How long connecting may take.
  // A machine that loses power closes no connection, and nor does a relay that stalls.
  settings.SetInt("grpc.keepalive_time_ms", 6000);
  settings.SetInt("grpc.keepalive_timeout_ms", 4000);
  settings.SetInt("grpc.http2.ping_timeout_ms", 4000);
  settings.SetInt("grpc.http2.max_pings_without_data", 0);
  return grpc::CreateCustomChannel(address, credentials_of(tls), settings);
}

std::unique_ptr<Call> grpc_call(std::shared_ptr<grpc::Channel> channel, const std::string& method) {
  return std::make_unique<GrpcCall>(std::move(channel), method);
}

}  // namespace eigenframe::detail
