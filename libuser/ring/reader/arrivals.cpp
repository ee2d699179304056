// SPDX-License-Identifier: MIT
#include "ring/reader/arrivals.hpp"

#include "base/error.hpp"
#include "cuda/users.hpp"
#include "cuda/word_wait.hpp"
#include "os/trace.hpp"

#include <charconv>
#include <cstdlib>

namespace gpubuf::impl {
namespace {

// The watcher is woken when a frame is cut. It also looks this often, so that a progress word that
// is overwritten after the publish cannot keep a kernel waiting.
constexpr std::chrono::nanoseconds watch_interval = std::chrono::milliseconds{50};

// A destructor that waits for the GPU gives up on a frame that stands still for this long.
constexpr std::chrono::milliseconds longest_pause{500};
constexpr std::chrono::milliseconds longest_pause_at_exit{100};

constexpr size_t relay_stride = 128;

// The words that end waits come last, so that the work behind a wait sees why it has ended.
void set_words(cuda::WaitWords &words, uint32_t cancel, uint32_t count) noexcept {
    for (size_t i = cuda::WaitWords::copies; i-- != 0;) {
        __atomic_store_n(&words.cancel[i * cuda::WaitWords::line], cancel, __ATOMIC_RELEASE);
    }
    ProgressWord{reinterpret_cast<std::byte *>(words.count)}.store(count);
}

uint64_t kernel_wait_limit_ns() {
    const char *setting = secure_getenv("GPUBUF_KERNEL_WAIT_SECONDS");
    const std::string_view text{setting != nullptr ? setting : ""};
    uint32_t seconds = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
    if (!text.empty() && (error != std::errc{} || end != text.end())) {
        fail(GPUBUF_ERROR_INVALID, "GPUBUF_KERNEL_WAIT_SECONDS is ", quote(text),
             ": give a whole number of seconds");
    }
    return std::chrono::nanoseconds{std::chrono::seconds{seconds}}.count();
}

} // namespace

Arrivals::Arrivals(const Link &link, const gpubuf_reader_options &options)
    : link_{link}, early_{audience_of(options) == Audience::early}, spin_{spin_of(options)},
      trap_after_ns_{early_ ? kernel_wait_limit_ns() : 0},
      arrivals_(memory().control.slot_count()) {
    arriving_.reserve(early_ ? arrivals_.size() : 0);
    if (early_ && options.gpu != GPUBUF_NO_GPU && memory().progress) {
        words_in(cuda::Context::primary(options.gpu));
    }
}

Arrivals::~Arrivals() {
    stop();
    watcher_.join();
}

void Arrivals::open(size_t slot) noexcept {
    const auto lock = lock_spinning(mutex_);
    arrivals_[slot].count = {.bytes = 0, .end = End::none};
    arrivals_[slot].frames = std::max(arrivals_[slot].frames + 1, 1U);
    arrivals_[slot].paused_since = {};
    arrivals_[slot].awaited = 0;
    arrivals_[slot].schedule = {};
    arriving_.push_back(slot);
    if (words_ != nullptr) {
        set_words(words_[slot], 0, 0);
    }
}

void Arrivals::release(size_t slot) noexcept {
    if (in_use_) {
        const auto lock = lock_spinning(mutex_);
        if (const auto &fate = arrivals_[slot].fate) {
            fate->released = true;
        }
    }
}

void Arrivals::close(size_t slot) noexcept {
    if (in_use_) {
        const auto lock = lock_spinning(mutex_);
        std::erase(arriving_, slot);
        if (const auto fate = std::exchange(arrivals_[slot].fate, nullptr)) {
            fate->closed = true;
        }
    }
}

void Arrivals::stop() noexcept {
    if (early_ && !stopped_.exchange(true)) {
        update_all();
        memory().control->frame_cut.wake();
    }
}

// With the lock held.
void Arrivals::copy_count(size_t slot) noexcept {
    ProgressWord{reinterpret_cast<std::byte *>(words_[slot].count)}.store(
        arrivals_[slot].count.bytes);
}

// With the lock held. Returns whether the count has an end.
bool Arrivals::update(size_t slot, bool give_up) noexcept {
    auto &[count, frames, fate, paused_since, awaited, schedule] = arrivals_[slot];
    const uint64_t before = count.bytes;
    if (count.end != End::none) {
        return true;
    }
    const Control &control = memory().control;
    const uint64_t frame_size = memory().format.frame_size;

    // In this order, so that a frame that was published before the writer went is not missed.
    const End otherwise = stopped_                   ? End::stopped
                          : control->end_status != 0 ? End::abandoned
                          : link_.hung_up()          ? End::writer_died
                          : give_up                  ? End::given_up
                                                     : End::none;
    const uint32_t outcome = control[slot].outcome;
    if (outcome == ControlSlot::published) {
        const Record record = control[slot].contents[Audience::ordinary].record();
        count = {std::min(record.bytes_used, frame_size), End::published, is_damaged(record.flags)};
    } else if (!memory().progress) {
        count.end = End::abandoned; // no sound writer begins such a frame
    } else {
        count = {std::clamp(memory().progress_word(slot).load(), count.bytes, frame_size),
                 outcome == ControlSlot::arriving ? otherwise : End::abandoned};
    }

    paused_since = count.bytes == before ? paused_since : std::nullopt;
    if (count.end != End::none && fate) {
        settle(*fate, count);
        set_words(words_[slot], GPUBUF_PROGRESS_CANCELLED | static_cast<uint32_t>(count.bytes),
                  cuda::WaitWords::all_bytes);
    } else if (awaited != 0 && count.bytes != before) {
        copy_count(slot);
    }
    return count.end != End::none;
}

// Returns whether the reader has stopped.
bool Arrivals::update_all() noexcept {
    const bool stopped = stopped_;
    const auto lock = lock_spinning(mutex_);
    std::erase_if(arriving_, [this](size_t slot) { return update(slot); });
    return stopped;
}

void Arrivals::settle(Fate &fate, Count count) const noexcept {
    fate.last_count = count.bytes;
    fate.damaged = count.damaged;
    fate.partial = count.end != End::published && count.bytes != memory().format.frame_size;
}

// A kernel that waits for a paused writer would keep a destructor, or the process, from ending.
void Arrivals::give_up_on_paused() noexcept {
    const bool exiting = cuda::Teardown::is_exiting();
    const bool hurried = exiting || cuda::Teardown::is_under_way();
    const auto now = Clock::now();
    const auto lock = lock_spinning(mutex_);
    for (const size_t slot : arriving_) {
        Arrival &arrival = arrivals_[slot];
        arrival.paused_since =
            hurried ? std::optional{arrival.paused_since.value_or(now)} : std::nullopt;
        const auto pause = now - arrival.paused_since.value_or(now);
        update(slot, arrival.fate && pause >= (exiting ? longest_pause_at_exit : longest_pause));
    }
}

std::optional<Arrivals::Look> Arrivals::next_look() noexcept {
    const auto lock = lock_spinning(mutex_);
    std::optional<Look> next;
    for (const size_t slot : arriving_) {
        if (Arrival &arrival = arrivals_[slot];
            arrival.count.end == End::none && arrival.count.bytes < arrival.awaited) {
            const Look look{
                slot, arrival.count.bytes,
                arrival.schedule.sleep_after(Clock::now(), arrival.count.bytes, arrival.awaited)};
            next = next && next->sleep <= look.sleep ? next : look;
        }
    }
    return next;
}

// Without the lock, and briefly, since other frames need their looks too.
void Arrivals::spin_on(const Look &look) const noexcept {
    const Deadline deadline{LookSchedule::shortest_sleep.count()};
    while (memory().progress_word(look.slot).load() == look.bytes &&
           memory().control[look.slot].outcome == ControlSlot::arriving && !deadline.passed()) {
    }
}

void Arrivals::watch() noexcept {
    Signal &frame_cut = memory().control->frame_cut;
    Signal &frame_published = memory().control->frame_published;
    for (Deadline check{watch_interval.count()}; !update_all();) {
        const auto look = next_look();
        if (!look) {
            frame_cut.wait(check, [this] { return update_all() || next_look(); });
        } else if (look->sleep.count() != 0) {
            frame_published.wait(check.within(look->sleep), [&] {
                return memory().control[look->slot].outcome != ControlSlot::arriving;
            });
        } else {
            spin_on(*look);
        }
        if (check.passed()) {
            give_up_on_paused();
            check = Deadline{watch_interval.count()};
        }
    }
}

Arrivals::Count Arrivals::look(const gpubuf_frame &frame) noexcept {
    if (!early_) {
        return {frame.bytes_used, End::published, is_damaged(frame.flags)};
    }
    const auto lock = lock_spinning(mutex_);
    update(static_cast<size_t>(frame.slot_index));
    return arrivals_[frame.slot_index].count;
}

uint64_t Arrivals::arrived(const gpubuf_frame &frame) noexcept {
    return look(frame).bytes;
}

void Arrivals::require_within_frame(uint64_t bytes) const {
    if (bytes > memory().format.frame_size) {
        fail(GPUBUF_ERROR_INVALID, "cannot wait for ", bytes, " bytes: a frame has at most ",
             memory().format.frame_size);
    }
}

void Arrivals::fail_incomplete(const gpubuf_frame &frame, Count count, bool damaged) {
    {
        const auto lock = lock_spinning(mutex_);
        if (const auto &fate = arrivals_[frame.slot_index].fate) {
            fate->reported = true;
        }
    }
    if (damaged && count.bytes == memory().format.frame_size) {
        fail(GPUBUF_ERROR_INCOMPLETE,
             "the frame was published as damaged; to use such frames, set keep_damaged");
    }
    fail(GPUBUF_ERROR_INCOMPLETE, "the frame is incomplete, with ", count.bytes, " of ",
         memory().format.frame_size, " bytes: ",
         count.end == End::published   ? "it was published short"
         : count.end == End::abandoned ? "its writer abandoned it"
         : count.end == End::stopped   ? "the reader has been stopped"
         : count.end == End::given_up
             ? "its writer paused while this process was exiting, or freeing GPU memory"
             : "its writer has died");
}

std::optional<uint64_t> Arrivals::wait_for_count(const gpubuf_frame &frame, uint64_t bytes,
                                                 int64_t timeout_ns) noexcept {
    Count count;
    const auto known = [&] {
        count = look(frame);
        return count.bytes >= bytes || count.end != End::none;
    };
    if (!known()) {
        const TraceRange range{"wait for rows"};
        const Deadline deadline{timeout_ns};
        for (const Deadline limit = deadline.within(spin_); !limit.passed() && !known();) {
        }
        // DMA wakes no futex, so the thread looks again at growing intervals.
        auto interval = LookSchedule::shortest_sleep;
        while (!memory().control->frame_published.wait(deadline.within(interval), known)) {
            if (deadline.passed()) {
                return std::nullopt;
            }
            interval = std::min(interval + interval / 8, LookSchedule::longest_sleep);
        }
    }
    return count.bytes;
}

bool Arrivals::wait_bytes(const gpubuf_frame &frame, uint64_t bytes, int64_t timeout_ns) {
    require_within_frame(bytes);
    const auto count = wait_for_count(frame, bytes, timeout_ns);
    if (count && *count < bytes) {
        fail_incomplete(frame, look(frame));
    }
    return count.has_value();
}

bool Arrivals::wait_published(const gpubuf_frame &frame, int64_t timeout_ns) {
    Count count;
    const auto known = [&] {
        count = look(frame);
        return count.end != End::none;
    };
    const Deadline deadline{timeout_ns};
    for (const Deadline limit = deadline.within(spin_); !limit.passed() && !known();) {
    }
    if (!memory().control->frame_published.wait(deadline, known)) {
        return false;
    }
    if (count.end != End::published) {
        fail_incomplete(frame, count);
    }
    return true;
}

Arrivals::GpuWords Arrivals::words_in(const cuda::Context &context) {
    const std::lock_guard preparing{preparing_};
    if (!words_buffer_) {
        gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
        options.backend = GPUBUF_BACKEND_PAGES;
        options.label = "wait words";
        words_buffer_.emplace(arrivals_.size() * sizeof(cuda::WaitWords), options);
        const std::lock_guard lock{mutex_};
        words_ = reinterpret_cast<cuda::WaitWords *>(words_buffer_->host());
    }
    const std::byte *words = words_buffer_->device(context);
    if (!watcher_) {
        try {
            relays_.emplace(arrivals_.size() * relay_stride, context.gpu());
        } catch (const Error &) {
            // Without them each block polls for itself, which is only slower.
        }
        watcher_ = Thread{"gpubuf-rows", [this] { watch(); }};
    }
    const bool relayed = relays_ && relays_->gpu() == context.gpu();
    return {reinterpret_cast<const cuda::WaitWords *>(words),
            relayed ? static_cast<std::byte *>(relays_->device_pointer(context)) : nullptr};
}

std::shared_ptr<const Fate> Arrivals::fate_of(const gpubuf_frame &frame) noexcept {
    if (!in_use_) {
        return nullptr;
    }
    const auto lock = lock_spinning(mutex_);
    return arrivals_[frame.slot_index].fate;
}

void Arrivals::tied(const gpubuf_frame &frame, const Tie &tie) noexcept {
    StreamInputs::on_tie(tie, fate_of(frame).get());
}

gpubuf_progress Arrivals::progress(const gpubuf_frame &frame, const Tie &tie, const std::byte *data,
                                   std::optional<uint64_t> bytes) {
    const auto slot = static_cast<size_t>(frame.slot_index);
    const GpuWords words =
        look(frame).end == End::none ? words_in(tie.context.value()) : GpuWords{};

    auto lock = lock_spinning(mutex_);
    in_use_ = true;
    const Count count = early_ ? arrivals_[slot].count : look(frame);
    auto &fate = arrivals_[slot].fate;
    if (!fate) {
        fate = std::make_shared<Fate>();
    }
    if (count.end != End::none) {
        settle(*fate, count);
    }
    const Input input{.fate = fate, .bytes = bytes.value_or(0), .whole = !bytes};
    const uint32_t tag = arrivals_[slot].frames;
    lock.unlock();
    StreamInputs::add(tie, input);

    if (count.end != End::none) {
        return {data, nullptr, nullptr, nullptr, 0, count.bytes, count.bytes, 0};
    }
    cuda::Teardown::watch_for_exit();
    return {.data = data,
            .word = reinterpret_cast<const uint32_t *>(data - slot * memory().stride +
                                                       memory().progress.offset(slot)),
            .cancel = words.slots[slot].cancel,
            .relay = words.relays != nullptr
                         ? reinterpret_cast<uint64_t *>(words.relays + slot * relay_stride)
                         : nullptr,
            .relay_tag = tag,
            .arrived = count.bytes,
            .limit = memory().format.frame_size,
            .trap_after_ns = trap_after_ns_};
}

void Arrivals::queue_wait(const gpubuf_frame &frame, const Tie &tie, const gpubuf_progress &state,
                          uint64_t bytes) {
    if (state.word == nullptr || state.arrived >= bytes) {
        return;
    }
    if (spins()) {
        cuda::queue_word_wait(tie.context.value(), tie.stream,
                              {.word = reinterpret_cast<uintptr_t>(state.word),
                               .cancel = reinterpret_cast<uintptr_t>(state.cancel),
                               .least = bytes,
                               .trap_after_ns = state.trap_after_ns});
        return;
    }

    auto lock = lock_spinning(mutex_);
    Arrival &arrival = arrivals_[frame.slot_index];
    if (arrival.count.end != End::none || arrival.count.bytes >= bytes) {
        return;
    }
    const bool is_watched = arrival.awaited > arrival.count.bytes;
    arrival.awaited = std::max(arrival.awaited, bytes);
    lock.unlock();
    if (!is_watched) {
        memory().control->frame_cut.wake();
    }
    const cuda::Current current{tie.context.value()};
    const auto count = reinterpret_cast<uintptr_t>(state.cancel) + offsetof(cuda::WaitWords, count);
    cuda::check(cuda::api.cuStreamWaitValue32(tie.stream, count, static_cast<uint32_t>(bytes),
                                              cuda::wait_until_at_least),
                "cannot make the stream wait for the frame");
}

} // namespace gpubuf::impl
