// SPDX-License-Identifier: MIT
// Each ring has a thread that takes its frames, and one more thread gives them to the files. So a
// ring never waits for another, and the disk holds up only the few frames that are on their way.
#include "recording/clips.hpp"
#include "recording/files.hpp"
#include "recording/recorded_ring.hpp"

#include <library.hpp>
#include <size_text.hpp>

#include <climits>
#include <numeric>
#include <thread>

namespace gpubuf {

using namespace recording;

namespace {

constexpr Time tick = 50ms;
constexpr uint64_t usual_copies = 32 << 20; // bytes of them that may wait for the disk

const RecorderOptions &checked_options(const RecorderOptions &options) {
    for (const Time time : {options.split_time, options.before, options.after}) {
        if (time < 0s || time > 24h * 365) {
            fail(GPUBUF_ERROR_INVALID, "split, before and after are times from 0 to a year");
        }
    }
    const bool splits = options.split_size != 0 || options.split_time.count() != 0;
    const bool clips = (options.before + options.after).count() != 0;
    if (splits && clips) {
        fail(GPUBUF_ERROR_INVALID, "clips are not split; give either split, or before and after");
    }
    if (options.keep != 0 && !splits && !clips) {
        fail(GPUBUF_ERROR_INVALID, "keep needs several files; give split, or before and after");
    }
    return options;
}

std::vector<std::string> topics_of(const std::vector<Recorder::Input> &inputs) {
    if (inputs.empty()) {
        fail(GPUBUF_ERROR_INVALID, "a recorder needs a ring");
    }
    std::vector<std::string> topics;
    std::set<std::string> taken;
    for (const Recorder::Input &input : inputs) {
        const std::string &topic = topics.emplace_back(
            input.topic.empty() || input.topic.starts_with('/') ? input.topic : "/" + input.topic);
        constexpr std::string_view letters =
            "/_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        if (!topic.empty() &&
            (topic.size() > 255 || topic.ends_with('/') ||
             topic.find_first_not_of(letters) != topic.npos || !taken.insert(topic).second)) {
            fail(GPUBUF_ERROR_INVALID, "the topic ", quote(topic),
                 " is given twice, or is not a name of up to 255 ASCII letters, digits, _ and /");
        }
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        topics[i] = topics[i].empty() ? ros::topic_for(inputs[i].path, taken) : topics[i];
    }
    return topics;
}

} // namespace

class Recorder::State {
public:
    State(std::vector<Input> inputs, const std::string &path, const RecorderOptions &options);
    State(const State &) = delete;
    State &operator=(const State &) = delete;

    ~State() {
        stop(true);
        for (std::future<void> &thread : threads_) {
            thread.wait();
        }
    }

    void start();
    std::string trigger();
    bool wait(Time timeout);
    void stop(bool cut_clip);

    Report report;

private:
    struct Tap : Input {
        bool is_given = reader != nullptr;
        std::optional<RecordedRing> ring{};
        uint64_t epoch = 0;
        uint64_t wanted = UINT64_MAX; // frames still to take
        bool is_ending = false;
    };

    struct OpenClip {
        std::string path;
    };
    struct CloseClip {};

    void join(size_t index, Time wait);
    void describe(size_t index, const Format &format);
    void follow(size_t index) noexcept;
    void take_frames(size_t index);
    bool has_room(size_t index);
    void push(Entry entry);
    void write() noexcept;
    [[nodiscard]] bool is_stopping();

    const RecorderOptions options_;
    const std::vector<std::string> topics_;
    std::vector<Tap> taps_;
    std::deque<Allowance> slots_; // these two outlast every entry
    Allowance copies_;
    Files files_;

    std::mutex mutex_; // guards all that follows
    std::condition_variable changed_;
    std::deque<std::variant<Entry, OpenClip, CloseClip>> queue_;
    CaptureClock clock_;
    std::optional<Clips> clips_;
    std::string clip_;
    std::vector<uint64_t> needs_; // of each ring, for `before`
    uint64_t most_copies_ = usual_copies;
    size_t following_ = 0;
    bool stop_requested_ = false;
    bool cuts_clip_ = false;
    bool has_failed_ = false; // the disk
    bool has_ended_ = false;
    bool has_noted_memory_ = false;

    std::vector<std::future<void>> threads_;
};

Recorder::State::State(std::vector<Input> inputs, const std::string &path,
                       const RecorderOptions &options)
    : report{{path}}, options_{checked_options(options)}, topics_{topics_of(inputs)},
      slots_(inputs.size()), files_{path, topics_, options_, report}, clock_{inputs.size()},
      needs_(inputs.size()) {
    if ((options.before + options.after).count() != 0) {
        clips_.emplace(options.before, options.after);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
        report.change([&](RecorderStats &stats) {
            stats.rings.push_back({inputs[i].path, topics_[i]});
        });
        taps_.push_back({std::move(inputs[i])});
        taps_[i].wanted = options.frames != 0 ? options.frames : UINT64_MAX;
    }
}

// The file is not touched until a ring has been joined; and unless some are awaited, all of them.
void Recorder::State::start() {
    const NoSignals no_signals;
    for (size_t i = 0; i < taps_.size(); ++i) {
        try {
            join(i, options_.wait.count() != 0 || options_.reconnect || options_.reconnect_after_end
                        ? 1ns
                        : 0ns);
        } catch (const Error &error) {
            if (error.code() != GPUBUF_ERROR_TIMEOUT) {
                throw;
            }
        }
    }
    for (; !queue_.empty(); queue_.pop_front()) {
        files_.add(std::get<Entry>(std::move(queue_.front())));
    }
    const std::lock_guard lock{mutex_};
    threads_.reserve(taps_.size() + 1);
    threads_.push_back(std::async(std::launch::async, [this] { write(); }));
    for (; following_ < taps_.size(); ++following_) {
        threads_.push_back(
            std::async(std::launch::async, [this, index = following_] { follow(index); }));
    }
}

void Recorder::State::join(size_t index, Time wait) {
    Tap &tap = taps_[index];
    if (!tap.reader) {
        tap.reader = std::make_shared<Reader>(
            tap.path, ReaderOptions{.name = "gpubuf record", .wait = wait, .keep_damaged = true});
    }
    describe(index, tap.reader->format());
}

void Recorder::State::describe(size_t index, const Format &format) {
    Tap &tap = taps_[index];
    tap.ring.emplace(index, topics_[index], format, *tap.reader);
    const auto [frames, seconds] = format.frame_rate;
    const double count =
        seconds != 0
            ? 1.25 * std::chrono::duration<double>{options_.before}.count() * frames / seconds
            : 0;
    const double half_of_memory = 0.5 * static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                                  static_cast<double>(sysconf(_SC_PAGESIZE));
    const std::lock_guard lock{mutex_};
    if (clips_) {
        needs_[index] = static_cast<uint64_t>(
            std::min((count + 2) * static_cast<double>(format.frame_size), half_of_memory));
        const uint64_t needed =
            std::max(std::accumulate(needs_.begin(), needs_.end(), uint64_t{0}), uint64_t{1} << 30);
        most_copies_ = options_.memory != 0
                           ? options_.memory
                           : std::min(needed, static_cast<uint64_t>(half_of_memory));
    }
    queue_.emplace_back(tap.ring->entry());
    changed_.notify_all();
}

bool Recorder::State::is_stopping() {
    const std::lock_guard lock{mutex_};
    return has_failed_ || (stop_requested_ && (cuts_clip_ || !clips_ || !clips_->is_open()));
}

// One ring's end or failure does not stop the others.
void Recorder::State::follow(size_t index) noexcept {
    Tap &tap = taps_[index];
    const bool reconnects = !tap.is_given && (options_.reconnect || options_.reconnect_after_end);
    const Time start = monotonic_now();
    std::string last_failure;
    for (bool goes_on = true; goes_on && (tap.reader || !is_stopping());) {
        const uint64_t wanted = tap.wanted;
        try {
            if (!tap.reader) {
                join(index, tick);
            }
            take_frames(index);
            goes_on = reconnects && options_.reconnect_after_end;
        } catch (const std::exception &error) {
            const auto *ours = dynamic_cast<const Error *>(&error);
            const bool is_absent =
                !tap.reader && ours != nullptr && ours->code() == GPUBUF_ERROR_TIMEOUT;
            const bool may_wait =
                tap.ring || options_.wait.count() == 0 || monotonic_now() - start < options_.wait;
            const std::string failure = concat(
                quote(tap.path.empty() ? topics_[index] : tap.path, PATH_MAX), ": ", error.what());
            goes_on = is_absent ? may_wait : reconnects;
            if (!goes_on) {
                report.add_error(failure);
            } else if (!is_absent &&
                       (std::exchange(last_failure, failure) != failure || tap.wanted != wanted)) {
                report.note(failure + "; waiting for the next writer");
            }
        }
        if (const auto reader = std::exchange(tap.reader, nullptr)) {
            gpubuf_reader_stop(reader->handle());
        }
        goes_on &= tap.wanted != 0;
        std::this_thread::sleep_for(goes_on ? 10ms
                                            : 0ms); // a ring that has ended may still be there
    }
    const std::lock_guard lock{mutex_};
    --following_;
    changed_.notify_all();
}

// Until there is, the ring keeps the frames, and a live one takes them back.
bool Recorder::State::has_room(size_t index) {
    std::unique_lock lock{mutex_};
    const uint64_t most = most_copies_;
    while (clips_ && clips_->has_recent() && !copies_.wait_below(most, 0s)) {
        if (clips_->forget_oldest() && !std::exchange(has_noted_memory_, true)) {
            report.note(
                concat("clips will start late, because the frames before a trigger need more than ",
                       size_text(most), "; raise `memory`"));
        }
    }
    lock.unlock();
    return slots_[index].wait_below(std::max<uint64_t>(taps_[index].ring.value().share(), 1),
                                    tick) &&
           copies_.wait_below(most, tick);
}

void Recorder::State::take_frames(size_t index) {
    Tap &tap = taps_[index];
    Reader &reader = *tap.reader;
    while (tap.wanted != 0) {
        // The frames that were published before a stop are still recorded.
        if (!tap.is_ending && is_stopping()) {
            tap.is_ending = true;
            tap.wanted = std::min(tap.wanted, reader.stats().pending);
            continue;
        }
        if (!has_room(index)) {
            continue;
        }
        auto frame = reader.try_next(tap.is_ending ? 0s : tick);
        if (!frame && (reader.ended() || tap.is_ending)) {
            return;
        }
        bool is_published = false;
        try { // an early reader has the frame before that
            while (frame && !(is_published = frame->try_wait(tick)) && !is_stopping()) {
            }
        } catch (const Error &error) {
            detail::check(error.code() == GPUBUF_ERROR_INCOMPLETE ? GPUBUF_OK : error.code());
        }
        if (is_published) {
            if (std::exchange(tap.epoch, frame->epoch()) != frame->epoch()) {
                describe(index, frame->format());
            }
            --tap.wanted;
            push(tap.ring.value().entry_for(std::move(*frame), tap.reader,
                                            clips_ ? nullptr : &slots_[index], copies_));
        }
    }
}

void Recorder::State::push(Entry entry) {
    const Time now = monotonic_now();
    const std::lock_guard lock{mutex_};
    entry.time = clock_.time_of(entry.ring, entry.info.timestamp_ns, now);
    if (!has_failed_ && (!clips_ || clips_->add(entry, now))) {
        queue_.emplace_back(std::move(entry));
        changed_.notify_all();
    }
}

void Recorder::State::write() noexcept {
    std::unique_lock lock{mutex_};
    while (following_ != 0 || !queue_.empty()) {
        changed_.wait_for(lock, tick, [this] { return following_ == 0 || !queue_.empty(); });
        if (clips_ && queue_.empty() && clips_->close_if_due(monotonic_now())) {
            queue_.emplace_back(CloseClip{});
        }
        auto batch = std::exchange(queue_, {});
        lock.unlock();
        try {
            for (files_.service(); !batch.empty(); batch.pop_front(), files_.service()) {
                if (auto *entry = std::get_if<Entry>(&batch.front())) {
                    files_.add(std::move(*entry));
                } else if (const auto *clip = std::get_if<OpenClip>(&batch.front())) {
                    files_.open(clip->path);
                } else {
                    files_.close();
                }
            }
            lock.lock();
        } catch (const std::exception &error) {
            report.add_error(error.what());
            lock.lock();
            has_failed_ = true;
            queue_.clear();
            break;
        }
    }
    stop_requested_ = cuts_clip_ = true;
    lock.unlock();
    files_.finish();
    lock.lock();
    changed_.wait(lock, [this] { return following_ == 0; });
    has_ended_ = true;
    changed_.notify_all();
}

std::string Recorder::State::trigger() {
    const std::lock_guard lock{mutex_};
    if (!clips_) {
        fail(GPUBUF_ERROR_INVALID, "this recorder makes no clips; give it `before` or `after`");
    }
    if (stop_requested_ || following_ == 0) {
        const std::string error = report.stats().error;
        fail(error.empty() ? GPUBUF_ERROR_INVALID : GPUBUF_ERROR_SYSTEM, "the recording has ended",
             error.empty() ? "" : ": ", error);
    }
    if (!clips_->is_open()) {
        queue_.emplace_back(OpenClip{clip_ = files_.next_name()});
    }
    std::ranges::move(clips_->trigger(monotonic_now()), std::back_inserter(queue_));
    changed_.notify_all();
    return clip_;
}

bool Recorder::State::wait(Time timeout) {
    std::unique_lock lock{mutex_};
    return changed_.wait_for(lock, std::min<Time>(timeout, 24h * 365 * 100),
                             [this] { return has_ended_; });
}

void Recorder::State::stop(bool cut_clip) {
    const std::lock_guard lock{mutex_};
    stop_requested_ = true;
    cuts_clip_ |= cut_clip;
}

Recorder::Recorder(std::vector<Input> inputs, const std::string &path,
                   const RecorderOptions &options)
    : state_{std::make_unique<State>(std::move(inputs), path, options)} {
    state_->start();
}

Recorder::Recorder(Recorder &&) noexcept = default;
Recorder &Recorder::operator=(Recorder &&) noexcept = default;
Recorder::~Recorder() = default;

std::string Recorder::trigger() {
    return state_->trigger();
}

bool Recorder::wait(Duration timeout) {
    return state_->wait(timeout);
}

void Recorder::stop(bool cut_clip) {
    state_->stop(cut_clip);
}

void Recorder::close() {
    stop();
    wait();
    if (const std::string error = stats().error; !error.empty()) {
        throw Error{GPUBUF_ERROR_SYSTEM, error};
    }
}

RecorderStats Recorder::stats() const {
    return state_->report.stats();
}

std::vector<std::string> Recorder::take_notes() {
    return state_->report.take_notes();
}

} // namespace gpubuf
