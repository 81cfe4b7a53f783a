// Frames through a server's stream, which is opened again whenever it breaks.

#include "eigenframe/stream.h"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "connection.h"
#include "messages.h"
#include "packing.h"

namespace eigenframe {
namespace {

/// In a replay, one frame travels while the one before it is computed.
constexpr std::size_t kReplayInFlight = 2;

/// Makes the poses of these results the references, for a stream that has to be opened again.
void continue_from(const Results& results, Analyses& analyses) {
  if (results.axes) analyses.axes->reference = results.axes->rotation;
  if (!results.segments) return;
  SegmentsOptions& options = *analyses.segments;
  options.reference.clear();
  options.reference_labels.clear();
  for (std::size_t row = 0; row < results.segments->labels.size(); ++row) {
    if (std::isnan(results.segments->rotation[row][0][0])) continue;
    options.reference.push_back(results.segments->rotation[row]);
    options.reference_labels.push_back(results.segments->labels[row]);
  }
}

}  // namespace

/// A thread of its own talks to the server, so that `send` and `receive` never wait for each other.
class Stream::Feed {
 public:
  Feed(std::shared_ptr<detail::Connection> connection, const Analyses& analyses,
       const StreamOptions& options)
      : connection_(std::move(connection)),
        needed_fields_(detail::needed_fields(analyses)),
        live_(options.live),
        timeout_(connection_->timeout(options.timeout)),
        analyses_(analyses),
        worker_([this] { run(); }) {}

  ~Feed() {
    {
      const Lock lock(mutex_);
      is_closed_ = true;
      if (call_) call_->cancel();
    }
    changed_.notify_all();
    worker_.join();
  }

  void send(const CloudView& cloud) {
    Entry entry;
    entry.frame.header = cloud.header;
    try {
      entry.request = detail::pack_cloud(cloud, needed_fields_);
    } catch (const InvalidInput&) {
      entry.frame.error = std::current_exception();
    }
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return live_ || is_finished_ || !first_unsent(); });
    if (is_finished_) throw InvalidInput("the stream is finished, and takes no more clouds");
    if (Entry* overtaken = first_unsent(); overtaken && entry.request) {
      overtaken->frame.dropped = true;
      overtaken->request.reset();
    }
    entry.frame.index = next_index_++;
    entries_.push_back(std::move(entry));
    changed_.notify_all();
  }

  void finish() {
    const Lock lock(mutex_);
    is_finished_ = true;
    changed_.notify_all();
  }

  std::optional<Frame> receive(bool may_wait) {
    Lock lock(mutex_);
    const auto has_frame = [&] { return !entries_.empty() && !entries_.front().request; };
    changed_.wait(lock,
                  [&] { return !may_wait || has_frame() || (is_finished_ && entries_.empty()); });
    if (!has_frame()) return std::nullopt;
    Frame frame = std::move(entries_.front().frame);
    entries_.pop_front();
    changed_.notify_all();
    return frame;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    Frame frame;
    /// None once the frame has its outcome.
    std::optional<detail::Request> request;
    bool is_taken = false;
  };

  /// At most one waits, and only frames that were refused at once can follow it.
  Entry* first_unsent() {
    for (auto entry = entries_.rbegin(); entry != entries_.rend() && !entry->is_taken; ++entry) {
      if (entry->request) return &*entry;
    }
    return nullptr;
  }

  void run() {
    std::optional<detail::Retries> retries;
    while (take_frames()) {
      if (!retries) retries.emplace(timeout_, patience_);
      try {
        if (send_new_frames(retries->deadline())) continue;
        answer_oldest(retries->deadline());
      } catch (const detail::Failure& failure) {
        if (recover(failure, *retries)) continue;
      } catch (...) {
        hang_up();
        fail(in_flight_.begin(), std::current_exception());
      }
      retries.reset();
    }
  }

  /// Waits until a frame is in flight. False when the stream is closed.
  bool take_frames() {
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !in_flight_.empty() || first_unsent(); });
    Entry* next = first_unsent();
    if (next && in_flight_.size() < (live_ ? 1 : kReplayInFlight)) {
      next->is_taken = true;
      in_flight_.push_back(next);
      changed_.notify_all();
    }
    return !is_closed_;
  }

  /// Whether there were any, in which case another may have come meanwhile.
  bool send_new_frames(detail::Deadline deadline) {
    const bool has_new = written_ < in_flight_.size();
    for (; written_ < in_flight_.size(); ++written_) {
      detail::Request request = *in_flight_[written_]->request;
      if (!call_) request.encoding += open(deadline);
      call_->send(request, deadline);
    }
    return has_new;
  }

  void answer_oldest(detail::Deadline deadline) {
    v1::StreamResponse response;
    call_->receive(response, deadline);
    call_has_answered_ = true;
    patience_ = timeout_;  // A server that has answered once is worth waiting for.
    --written_;
    if (response.has_error()) {
      const v1::FrameError& error = response.error();
      return fail(in_flight_.begin(), detail::error_of(error.code(), error.message()));
    }
    Frame& frame = in_flight_.front()->frame;
    frame.dropped = response.dropped();
    detail::read(response.results(), frame);
    continue_from(frame, analyses_);
    hand_over(in_flight_.begin());
  }

  /// Returns the settings, which go with the first frame.
  std::string open(detail::Deadline deadline) {
    std::unique_ptr<detail::Call> call = connection_->open("Stream", deadline);
    const Lock lock(mutex_);
    call_ = std::move(call);
    if (is_closed_) call_->cancel();
    v1::StreamRequest settings;
    settings.set_live(live_);
    detail::write(analyses_, *settings.mutable_analyses());
    return settings.SerializeAsString();
  }

  /// Either gives up one frame, or pauses and returns true, for the frames to be sent again.
  bool recover(const detail::Failure& failure, detail::Retries& retries) {
    const std::exception_ptr error = connection_->translated(failure, timeout_);
    // A call that has answered may have ended long ago, while it was idle.
    const bool may_be_stale = call_has_answered_ && !detail::is_a<DeadlineExceeded>(error) &&
                              detail::is_a<TransportError>(error);
    hang_up();
    if (may_be_stale) return true;
    if (const auto pause = live_ ? std::nullopt : retries.pause_after(error)) {
      Lock lock(mutex_);
      changed_.wait_for(lock, *pause, [&] { return is_closed_; });
      return true;
    }
    const auto is_smaller = [](const Entry* first, const Entry* second) {
      return first->request->size() < second->request->size();
    };
    const auto largest = std::max_element(in_flight_.begin(), in_flight_.end(), is_smaller);
    const bool is_for_size = detail::is_a<TooLarge>(error) && !failure.is_ours;
    fail(is_for_size ? largest : in_flight_.begin(), error);
    return false;
  }

  void hang_up() {
    std::unique_ptr<detail::Call> ended;  // It is destroyed outside the lock.
    const Lock lock(mutex_);
    ended = std::move(call_);
    call_has_answered_ = false;
    written_ = 0;
  }

  void fail(std::vector<Entry*>::iterator entry, const std::exception_ptr& error) {
    static_cast<Results&>((*entry)->frame) = {};
    (*entry)->frame.error = error;
    hand_over(entry);
  }

  void hand_over(std::vector<Entry*>::iterator entry) {
    const Lock lock(mutex_);
    (*entry)->request.reset();
    in_flight_.erase(entry);
    changed_.notify_all();
  }

  const std::shared_ptr<detail::Connection> connection_;
  const std::vector<std::string> needed_fields_;
  const bool live_;
  const Seconds timeout_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Every frame that has been sent and not received, in order.
  std::deque<Entry> entries_;
  std::uint64_t next_index_ = 0;
  bool is_finished_ = false;
  bool is_closed_ = false;
  /// The worker replaces it under the lock, so that the destructor can cancel it.
  std::unique_ptr<detail::Call> call_;

  // The worker's own.
  Analyses analyses_;
  Seconds patience_ = detail::kReconnectPatience;
  std::vector<Entry*> in_flight_;
  /// How many of them this call has been sent.
  std::size_t written_ = 0;
  bool call_has_answered_ = false;

  std::thread worker_;
};

Stream Client::stream(const Analyses& analyses, const StreamOptions& options) const {
  v1::Analyses asked;
  detail::write(analyses, asked);
  if (asked.ByteSizeLong() == 0) throw InvalidInput("a stream needs at least one analysis");
  return Stream(std::make_unique<Stream::Feed>(connection_, analyses, options));
}

Stream::Stream(std::unique_ptr<Feed> feed) : feed_(std::move(feed)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

void Stream::send(const CloudView& cloud) { feed_->send(cloud); }
void Stream::finish() { feed_->finish(); }
std::optional<Frame> Stream::receive() { return feed_->receive(/*may_wait=*/true); }
std::optional<Frame> Stream::try_receive() { return feed_->receive(/*may_wait=*/false); }

}  // namespace eigenframe
