#include "shared_link.h"

#include <grpcpp/support/status_code_enum.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "eigenframe/errors.h"
#include "eigenframe/v1/stream.pb.h"

namespace eigenframe::detail {
namespace {

using Count = std::uint32_t;

constexpr std::size_t kSlots = 4;
constexpr std::size_t kHeaderBytes = 4096;
constexpr std::size_t kLongestPacket = 4096;

Failure broken() { return {grpc::UNAVAILABLE, "the shared-memory link has ended"}; }

Count count_in(const std::string& bytes) {
  Count count;
  if (bytes.size() < sizeof count) throw broken();
  std::memcpy(&count, bytes.data(), sizeof count);
  return count;
}

std::string count_as_bytes(Count count) {
  return std::string(reinterpret_cast<const char*>(&count), sizeof count);
}

void await_packet(int socket, Deadline deadline) {
  constexpr std::chrono::milliseconds kLongestPoll{60'000};
  for (pollfd watched{socket, POLLIN, 0};;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) throw Failure{grpc::DEADLINE_EXCEEDED, ""};
    if (poll(&watched, 1, std::min(left, kLongestPoll).count()) > 0) return;
  }
}

std::shared_ptr<char> map_region(const Descriptor& memory, std::size_t slot_bytes) {
  const std::size_t size = kHeaderBytes + 2 * kSlots * slot_bytes;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.number(), 0);
  if (start == MAP_FAILED) throw broken();
  return {static_cast<char*>(start), [size](char* region) { munmap(region, size); }};
}

}  // namespace

void Pipe::write(std::string_view data, Deadline deadline) {
  while (!data.empty()) {
    if (lent_ == kSlots) {
      next_packet(deadline);
      --lent_;
    }
    const std::size_t count = std::min(data.size(), slot_bytes_ - done_);
    std::memcpy(place(), data.data(), count);
    data.remove_prefix(count);
    done_ += count;
    if (done_ == slot_bytes_) flush();
  }
}

void Pipe::flush() {
  if (done_ == 0) return;
  if (send(signals(), count_as_bytes(done_).data(), sizeof(Count), MSG_NOSIGNAL) < 0)
    throw broken();
  ++lent_;
  advance();
}

void Pipe::read_into(std::string& target, std::size_t size, Deadline deadline) {
  target.clear();
  target.reserve(size);
  while (target.size() < size) {
    if (filled_ == 0) await_slot(deadline);
    const std::size_t count = std::min(size - target.size(), filled_ - done_);
    target.append(place(), count);
    // What was just copied may have been wiped first. The status is then the last packet.
    std::atomic_thread_fence(std::memory_order_acquire);
    while (!*static_cast<const volatile char*>(region_)) await_slot(deadline);
    done_ += count;
    if (done_ == filled_) {
      filled_ = 0;
      advance();
      send(signals(), "\1", 1, MSG_NOSIGNAL);  // A writer that has gone may have left more to read.
    }
  }
}

void Pipe::await_slot(Deadline deadline) {
  const std::string packet = next_packet(deadline);
  filled_ = count_in(packet);
  if (v1::FrameError status; filled_ == 0 && status.ParseFromString(packet.substr(sizeof(Count)))) {
    throw Failure{static_cast<int>(status.code()), status.message(), /*is_ours=*/true};
  }
  if (filled_ == 0 || filled_ > slot_bytes_) throw broken();
}

std::string Pipe::next_packet(Deadline deadline) {
  char packet[kLongestPacket];
  while (true) {
    await_packet(signals(), deadline);
    const ssize_t size = recv(signals(), packet, sizeof packet, 0);
    if (size > 0) return std::string(packet, size);
    // Linux reports a reset once, ahead of the packets that came first.
    if (size == 0 || (errno != ECONNRESET && errno != EINTR)) throw broken();
  }
}

void Pipe::advance() {
  turn_ = (turn_ + 1) % kSlots;
  done_ = 0;
}

std::unique_ptr<SharedLink> SharedLink::connect(const std::string& place, Deadline deadline) {
  sockaddr_un address{AF_UNIX, {}};
  if (place.size() >= sizeof address.sun_path) return nullptr;
  place.copy(address.sun_path, place.size());
  Descriptor requests(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(requests.number(), reinterpret_cast<const sockaddr*>(&address),
                offsetof(sockaddr_un, sun_path) + place.size()) < 0) {
    return nullptr;
  }

  char packet[kLongestPacket];
  int passed[2] = {-1, -1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof passed)];
  iovec payload{packet, sizeof packet};
  msghdr message{};
  message.msg_iov = &payload;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  await_packet(requests.number(), deadline);
  const ssize_t size = recvmsg(requests.number(), &message, MSG_CMSG_CLOEXEC);
  const cmsghdr* rights = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (rights && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(passed, CMSG_DATA(rights), std::min(sizeof passed, rights->cmsg_len - CMSG_LEN(0)));
  }
  const Descriptor memory(passed[0]);
  Descriptor replies(passed[1]);
  v1::Greeting greeting;
  if (replies.number() < 0 || !greeting.ParseFromArray(packet, size)) throw broken();
  return std::make_unique<SharedLink>(greeting, memory, std::move(requests), std::move(replies));
}

SharedLink::SharedLink(const v1::Greeting& greeting, const Descriptor& memory, Descriptor requests,
                       Descriptor replies)
    : greeting_(greeting),
      region_(map_region(memory, greeting.slot_bytes())),
      requests_(std::move(requests), region_.get(), kHeaderBytes, greeting.slot_bytes()),
      replies_(std::move(replies), region_.get(), kHeaderBytes + kSlots * greeting.slot_bytes(),
               greeting.slot_bytes()) {}

void SharedLink::send(v1::Envelope envelope, const Request& request, Deadline deadline) {
  // A server would stop reading it, perhaps with a reply still to be read here.
  if (request.size() > greeting_.max_message_bytes()) {
    throw Failure{grpc::RESOURCE_EXHAUSTED, std::to_string(request.size()) +
                                                " bytes, and the limit is " +
                                                std::to_string(greeting_.max_message_bytes())};
  }
  envelope.set_message_bytes(request.encoding.size());
  v1::Attachment& points = *envelope.add_attachments();
  points.set_field("cloud");
  points.set_size(request.points->size());
  const std::string opening = envelope.SerializeAsString();
  try {
    requests_.write(count_as_bytes(opening.size()) + opening, deadline);
    requests_.write(request.encoding, deadline);
    requests_.write(*request.points, deadline);
    requests_.flush();
  } catch (const Failure& failure) {
    if (failure.code == grpc::DEADLINE_EXCEEDED) throw;  // Otherwise the replies say why.
  }
}

bool SharedLink::receive(Message& reply, Deadline deadline) {
  std::string bytes;
  replies_.read_into(bytes, sizeof(Count), deadline);
  replies_.read_into(bytes, count_in(bytes), deadline);
  v1::Envelope envelope;
  if (!envelope.ParseFromString(bytes) || !envelope.has_message_bytes()) throw broken();
  replies_.read_into(bytes, envelope.message_bytes(), deadline);
  if (!reply.ParseFromString(bytes)) throw ServerError("the reply cannot be read");
  return envelope.last();
}

bool SharedLink::has_ended() const {
  pollfd watched{replies_.signals(), POLLRDHUP, 0};
  return poll(&watched, 1, 0) != 0;
}

void SharedLink::end() {
  shutdown(replies_.signals(), SHUT_RDWR);
  shutdown(requests_.signals(), SHUT_RDWR);
}

}  // namespace eigenframe::detail
