// A region of memory that is shared with a server, and the two pipes in it.
// protos/eigenframe/wire/shared_memory.py describes the protocol.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "call.h"
#include "eigenframe/v1/shared_memory.pb.h"

namespace eigenframe::detail {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int number() const { return number_; }

 private:
  int number_;
};

/// One direction of a link. Its methods throw Failure.
class Pipe {
 public:
  Pipe(Descriptor signals, char* region, std::size_t start, std::size_t slot_bytes)
      : signals_(std::move(signals)),
        region_(region),
        slots_(region + start),
        slot_bytes_(slot_bytes) {}

  int signals() const { return signals_.number(); }
  void write(std::string_view data, Deadline deadline);
  void flush();
  void read_into(std::string& target, std::size_t size, Deadline deadline);

 private:
  void await_slot(Deadline deadline);
  std::string next_packet(Deadline deadline);
  void advance();
  char* place() const { return slots_ + turn_ * slot_bytes_ + done_; }

  const Descriptor signals_;
  const char* const region_;
  char* const slots_;
  const std::size_t slot_bytes_;
  /// The slot that is being written or read, and its bytes that are.
  std::size_t turn_ = 0;
  std::size_t done_ = 0;
  /// For the reader: bytes that the slot holds.
  std::size_t filled_ = 0;
  /// For the writer: slots that the reader has not given back.
  std::size_t lent_ = 0;
};

class SharedLink {
 public:
  /// Null if no server listens at the place. Throws Failure if one does, and offers no region.
  /// The link is nobody's until it is confirmed.
  static std::unique_ptr<SharedLink> connect(const std::string& place, Deadline deadline);

  SharedLink(const v1::Greeting& greeting, const Descriptor& memory, Descriptor requests,
             Descriptor replies);

  const v1::Greeting& greeting() const { return greeting_; }
  void send(v1::Envelope envelope, const Request& request, Deadline deadline);
  /// Returns whether the call has ended with this reply.
  bool receive(Message& reply, Deadline deadline);
  bool has_ended() const;
  /// From any thread. It wakes all who wait on the link, in both processes.
  void end();

 private:
  const v1::Greeting greeting_;
  const std::shared_ptr<char> region_;
  Pipe requests_;
  Pipe replies_;
};

}  // namespace eigenframe::detail
