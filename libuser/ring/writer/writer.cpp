// SPDX-License-Identifier: MIT
#include "ring/writer/writer.hpp"

#include "base/error.hpp"
#include "cuda/users.hpp"
#include "format/format.hpp"
#include "memory/memfd.hpp"
#include "os/trace.hpp"

#include <cstdio>
#include <thread>

#include <fcntl.h>

namespace gpubuf::impl {
namespace {

// A GPU stage that finds no free slot spins for this long, which covers the GPU's switch to a
// reader's process and back. Waking from sleep would leave the GPU idle.
constexpr std::chrono::microseconds slot_spin_limit{500};

// 73 years, so that adding it to the clock cannot overflow.
constexpr int64_t longest_stall_timeout_ns = INT64_MAX / 4;

constexpr size_t tokens_per_slot = 2 * Ties::capacity;

Pace pace_of(const gpubuf_ring_options &options) noexcept {
    return (options.flags & GPUBUF_RING_LIVE) != 0 ? Pace::live
           : options.stall_timeout_ns > 0          ? Pace::skips
                                                   : Pace::waits;
}

bool wants_progress(const gpubuf_format &format, const gpubuf_memory_options &memory) {
    return memory.backend != GPUBUF_BACKEND_DEVICE &&
           format.frame_size <= ProgressWord::max_frame_size;
}

bool leaves_room_for_word(const gpubuf_format &format) {
    const auto size = static_cast<size_t>(format.frame_size);
    return round_up(size, page_size()) - size >= ProgressWord::room;
}

ProgressLayout progress_layout(const gpubuf_format &format, const Slots &slots) {
    if (leaves_room_for_word(format)) {
        return {.first = slots.stride() - ProgressWord::room, .step = slots.stride()};
    }
    const size_t end = slots.count() * slots.stride();
    return {.first = slots.buffer().size() > end ? end : 0, .step = ProgressWord::room};
}

std::shared_ptr<const Slots> make_slots(const gpubuf_format &format, size_t count,
                                        const gpubuf_memory_options &memory,
                                        const gpubuf_ring_options &options) {
    check_format(format);
    const uint64_t meta_size = options.meta_size;
    if (meta_size > GPUBUF_MAX_META_SIZE) {
        fail(GPUBUF_ERROR_INVALID, "meta_size is ", meta_size,
             ", and a frame's metadata has at most ", GPUBUF_MAX_META_SIZE, " bytes");
    }
    if (options.stall_timeout_ns < GPUBUF_FOREVER) {
        fail(GPUBUF_ERROR_INVALID, "the stall timeout is negative");
    }
    if ((options.flags & ~(GPUBUF_RING_IN_ORDER | GPUBUF_RING_LIVE)) != 0) {
        fail(GPUBUF_ERROR_INVALID, "there is no ring flag ", hex_text(options.flags));
    }
    if (pace_of(options) != Pace::waits && (options.flags & GPUBUF_RING_IN_ORDER) != 0) {
        fail(GPUBUF_ERROR_INVALID,
             "a ring in order cannot be live or have a stall timeout: it must wait for "
             "any frame that a stuck reader holds, so skipping would not help");
    }
    if (count < 2) { // a latest-frame reader's offer would take the only one
        fail(GPUBUF_ERROR_INVALID, "a ring has 2 to ", GPUBUF_MAX_SLOTS, " slots, not ", count);
    }
    const bool needs_tail = wants_progress(format, memory) && !leaves_room_for_word(format);
    return std::make_shared<const Slots>(static_cast<size_t>(format.frame_size), count, memory,
                                         needs_tail ? count * ProgressWord::room : 0);
}

// The last seal keeps one reader from sealing it against the next.
Fd make_control_fd(size_t slot_count) {
    Fd fd = make_memfd("control", Control::size_for(slot_count));
    checked(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_SEAL), "cannot seal a memfd");
    return fd;
}

Metadata make_metadata(size_t slot_count, size_t capacity) {
    if (capacity == 0) {
        return {};
    }
    gpubuf_memory_options options = GPUBUF_MEMORY_OPTIONS_INIT;
    options.backend = GPUBUF_BACKEND_PAGES;
    options.label = "metadata";
    return {std::make_unique<const Buffer>(Metadata::size_for(slot_count, capacity), options),
            capacity};
}

std::span<const std::byte> meta_of(const gpubuf_publish_options &options, size_t capacity) {
    if (options.meta_size > capacity) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish ", options.meta_size,
             " bytes of metadata: the ring was made with a meta_size of ", capacity);
    }
    if (options.meta == nullptr && options.meta_size != 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish: `meta` is NULL, but meta_size is not 0");
    }
    return {static_cast<const std::byte *>(options.meta), static_cast<size_t>(options.meta_size)};
}

// Without allocating, since the completion thread cannot fail.
std::array<char, ControlHeader::end_message_size> fault_message(cuda::Result fault) noexcept {
    const char *name = nullptr;
    cuda::api.cuGetErrorName(fault, &name);
    std::array<char, ControlHeader::end_message_size> text{};
    std::snprintf(text.data(), text.size(),
                  "the writer's GPU work for a frame failed with %s (%d), so the ring has ended",
                  name != nullptr ? name : "a CUDA error", fault);
    return text;
}

struct Contents {
    uint64_t bytes_used;
    uint32_t flags;
};

// Past `bytes_used` a slot still has an earlier frame, so a picture that ends early is damaged.
Contents contents_of(const gpubuf_format &format, const gpubuf_publish_options &options) {
    const bool empty = (options.flags & GPUBUF_PUBLISH_EMPTY) != 0;
    const uint32_t flags = options.flags & ~(GPUBUF_PUBLISH_EMPTY | GPUBUF_PUBLISH_KEEP);
    if (options.bytes_used > format.frame_size || (flags & ~frame_flags_of(format)) != 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish ", options.bytes_used, " bytes with flags ",
             hex_text(options.flags), ": a frame has at most ", format.frame_size,
             ", and the flags are GPUBUF_FRAME_DAMAGED, GPUBUF_PUBLISH_EMPTY, GPUBUF_PUBLISH_KEEP "
             "and, for alternate fields, GPUBUF_FRAME_BOTTOM_FIELD");
    }
    if (empty && options.bytes_used != 0) {
        fail(GPUBUF_ERROR_INVALID, "an empty frame cannot have ", options.bytes_used, " bytes");
    }
    const uint64_t used = empty || options.bytes_used != 0 ? options.bytes_used : format.frame_size;
    bool whole = true;
    for (size_t i = 0; i < format.plane_count; ++i) {
        gpubuf_plane plane = format.planes[i];
        plane.offset += options.plane_shifts[i];
        if (!fits(plane, format.frame_size)) {
            fail(GPUBUF_ERROR_INVALID, "cannot shift plane ", i, " by ", options.plane_shifts[i],
                 " bytes: it would end past the frame");
        }
        whole &= fits(plane, used);
    }
    return {used, whole ? flags : flags | GPUBUF_FRAME_DAMAGED};
}

const char *refusal_in(SlotState state) noexcept {
    switch (state) {
    case SlotState::acquired:
    case SlotState::queued:
        return "it has not begun; call begin first";
    case SlotState::arriving:
        return "it has begun already";
    case SlotState::abandoned:
        return "its frame was abandoned";
    case SlotState::pending_kept:
    case SlotState::kept:
        return "it is published already";
    default:
        return "it is not acquired";
    }
}

} // namespace

Writer::Writer(const gpubuf_format &format, size_t slot_count, const gpubuf_memory_options &memory,
               const gpubuf_ring_options &options)
    : slots_{make_slots(format, slot_count, memory, options)}, control_fd_{[=] {
          return make_control_fd(slot_count);
      }},
      memory_{new RingMemory{
          .format = format,
          .stride = slots_->stride(),
          .buffer = {slots_, &slots_->buffer()},
          .control = {control_fd_.of("this ring"), slot_count},
          .metadata = make_metadata(slot_count, static_cast<size_t>(options.meta_size)),
          .progress =
              wants_progress(format, memory) ? progress_layout(format, *slots_) : ProgressLayout{},
          .pace = pace_of(options)}},
      default_gpu_{std::max(memory.gpu, 0)},
      stall_timeout_{std::clamp<int64_t>(options.stall_timeout_ns, 0, longest_stall_timeout_ns)},
      table_{control(), (options.flags & GPUBUF_RING_IN_ORDER) != 0},
      inputs_(slot_count), fences_{slot_count * tokens_per_slot, GPUBUF_NO_GPU,
                                   cuda::Fences::Pace::prompt,
                                   [this](size_t token, cuda::Result result) {
                                       fence_passed(token, result);
                                   }} {}

void Writer::require_running() const {
    if (faulted_) {
        fail(GPUBUF_ERROR_GPU, end_message_.data());
    }
    if (ended()) {
        fail(GPUBUF_END, "the ring has ended");
    }
}

// Once the ring has ended, that is the error for any step towards a publish.
SlotEntry &Writer::require(size_t slot, SlotEvent event, const char *verb) {
    const SlotState state = slot < table_.size() ? table_[slot].state() : SlotState::released;
    const bool needs_ring =
        event == SlotEvent::begin || event == SlotEvent::advance || event == SlotEvent::publish;
    if (needs_ring && state != SlotState::released) {
        require_running();
    }
    if (state_after(state, event) == SlotState::none) {
        fail(GPUBUF_ERROR_INVALID, "cannot ", verb, " slot ", slot, ": ", refusal_in(state));
    }
    return table_[slot];
}

void Writer::serve_camera(uint32_t readers) noexcept {
    const std::lock_guard lock{mutex_};
    camera_ = true;
    awaited_readers_ = std::cmp_less(std::popcount(readers_.listening()), readers) ? readers : 0;
}

bool Writer::is_wanted() const noexcept {
    return !camera_ || is_live() ||
           (awaited_readers_ == 0 && (control()->asking & readers_.listening()) != 0);
}

std::optional<size_t> Writer::try_acquire(Loan loan, Clock::time_point *next_skip) {
    const auto lock = lock_spinning(mutex_);
    require_running();
    std::optional<size_t> slot;
    if (is_wanted()) {
        slot = table_.acquire(loan);
        if (!slot) {
            // While the thread that publishes waits here, the writer's other slots are no help.
            const bool blocks = next_skip != nullptr && publisher_ == std::this_thread::get_id();
            stall_.next_skip = Clock::time_point::max();
            slot = is_live() ? take_back(loan, blocks) : std::nullopt;
            slot = !slot && note_stall(blocks) ? table_.acquire(loan) : slot;
        }
    } else {
        stall_ = {};
    }
    if (slot) {
        stall_ = {};
        if (loan != Loan::none) {
            table_[*slot].apply(SlotEvent::queue);
        }
        if (memory_->progress && table_[*slot].loan != Loan::all) {
            memory_->progress_word(*slot).clear();
        }
    } else if (next_skip != nullptr) {
        *next_skip = stall_.next_skip;
    }
    return slot;
}

void Writer::queue(size_t slot) {
    const auto lock = lock_spinning(mutex_);
    require(slot, SlotEvent::queue, "queue").apply(SlotEvent::queue);
}

std::optional<size_t> Writer::lend(size_t size) {
    return try_acquire(memory_->progress && size > memory_->progress.first ? Loan::all
                                                                           : Loan::frame);
}

std::optional<size_t> Writer::acquire(int64_t timeout_ns) {
    slots_->buffer().require_no_reset();
    const auto slot = try_acquire(Loan::none);
    return slot || timeout_ns == 0 ? slot : wait_for_slot(Deadline{timeout_ns});
}

std::optional<size_t> Writer::wait_for_slot(const Deadline &deadline) {
    const TraceRange range{"wait for a ring slot"};
    std::optional<size_t> slot;
    auto next_skip = Clock::time_point::max();
    const auto found = [&] { return slot || (slot = try_acquire(Loan::none, &next_skip)); };
    if (slots_->buffer().on_device()) {
        for (const Deadline spin = deadline.within(slot_spin_limit); !found() && !spin.passed();) {
            std::this_thread::yield();
        }
    }
    do {
        const auto alarm = next_skip;
        control()->slot_released.wait(deadline.by(alarm),
                                      [&] { return found() || next_skip != alarm; });
    } while (!slot && !deadline.passed());
    return slot;
}

std::byte *Writer::tie(size_t slot, cuda::Stream stream, int gpu) {
    const Tie tie = make_tie(slots_->buffer(), stream, default_gpu_, gpu);
    const cuda::Context &context = tie.context.value();
    std::byte *device = slots_->buffer().device(context);
    fences_->prepare(context);

    const auto lock = lock_spinning(mutex_);
    SlotEntry &entry = require(slot, SlotEvent::tie, "tie a stream to");
    if (table_.ties(slot).size() == 0) {
        entry.tied_at = StreamInputs::now();
    }
    table_.ties(slot).add(tie);
    return device + slot * slots_->stride();
}

bool Writer::release(size_t slot) noexcept {
    return release(slot, lock_spinning(mutex_));
}

bool Writer::release(size_t slot, std::unique_lock<std::mutex> lock) noexcept {
    if (slot >= table_.size() || !table_[slot].is_held()) {
        return false;
    }
    SlotEntry &entry = table_[slot];
    const Ties ties = table_.ties(slot);
    const bool published = entry.state() == SlotState::kept || entry.is_pending();
    if (entry.state() == SlotState::arriving) {
        cut(slot);
    }
    entry.apply(SlotEvent::release);
    entry.release_fences = static_cast<uint8_t>(ties.size());
    lock.unlock();

    if (!published) {
        StreamInputs::discard(ties);
    }
    fence(slot, Stage::release, ties);
    control()->slot_released.notify();
    return true;
}

void Writer::end_loan(size_t slot) noexcept {
    std::unique_lock lock{mutex_};
    if (std::exchange(table_[slot].loan, Loan::none) != Loan::none &&
        !release(slot, std::move(lock))) {
        control()->slot_released.notify();
    }
}

void Writer::publish(size_t slot, const gpubuf_publish_options &options) {
    control()[ordinary_.next_place].in_order[Audience::ordinary].prepare();
    const auto [bytes_used, flags] = contents_of(memory_->format, options);
    const auto meta = meta_of(options, memory_->metadata.capacity());

    auto lock = lock_spinning(mutex_);
    SlotEntry &entry = require(slot, SlotEvent::publish, "publish");
    if (bytes_used < entry.advanced) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish ", bytes_used,
             " bytes: the frame was advanced to ", entry.advanced, ", and progress cannot go back");
    }
    if (options.like != nullptr && (options.like->flags & GPUBUF_FRAME_ARRIVING) != 0 &&
        !is_damaged(flags) && table_.ties(slot).size() == 0) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish like an early frame that may yet turn out "
                                   "damaged; call its confirm() or wait() first");
    }
    std::optional<Ties> ties;
    std::optional<NoCancel> no_cancel;
    if (table_.ties(slot).size() != 0) {
        no_cancel.emplace();
        ties = table_.ties(slot);
        const uint64_t tied_at = entry.tied_at;
        lock.unlock();
        ties->require_no_capture();
        Inputs inputs = StreamInputs::of(*ties, tied_at);
        lock = lock_spinning(mutex_);
        require(slot, SlotEvent::publish, "publish");
        inputs_[slot] = std::move(inputs);
    }

    if (entry.state() == SlotState::arriving) {
        // The waits for a damaged frame end by their cancel words, once the readers know of that.
        if (!is_damaged(flags)) {
            memory_->progress_word(slot).store(bytes_used);
        }
        --arriving_;
    }
    memory_->metadata.write(slot, meta);
    publisher_ = std::this_thread::get_id();
    const bool is_unstamped =
        options.timestamp_ns == 0 || options.timestamp_ns == GPUBUF_TIMESTAMP_NOW;
    const Record record{.slot = static_cast<uint32_t>(slot),
                        .flags = flags,
                        .timestamp_ns = entry.begun_at_ns && is_unstamped
                                            ? *entry.begun_at_ns
                                            : resolve_timestamp(options.timestamp_ns),
                        .bytes_used = bytes_used,
                        .total_lost_at_source = lost_at_source_ += options.lost_at_source,
                        .total_lost_to_stall = lost_to_stall_ += options.lost_to_stall,
                        .plane_shifts = std::to_array(options.plane_shifts)};
    const bool keep = (options.flags & GPUBUF_PUBLISH_KEEP) != 0;
    entry.apply(keep ? SlotEvent::publish_and_keep : SlotEvent::publish);

    if (ties || !queue_.empty()) {
        entry.publish_fences = static_cast<uint8_t>(ties ? ties->size() : 0);
        queue_.push(record);
        lock.unlock();
        if (ties) {
            fence(slot, Stage::publish, *ties);
        }
        return;
    }

    const bool freed = post(record);
    lock.unlock();
    control()->frame_published.notify();
    if (freed) {
        control()->slot_released.notify();
    }
}

// Leads to one call of fence_passed() for each tie, now or later.
void Writer::fence(size_t slot, Stage stage, const Ties &ties) noexcept {
    size_t token = slot * tokens_per_slot + (stage == Stage::release ? Ties::capacity : 0);
    for (const auto &[stream, context, id] : ties.all()) {
        fences_->add_or_wait(token++, stream, *context);
    }
}

void Writer::fence_passed(size_t token, cuda::Result result) noexcept {
    auto lock = lock_spinning(mutex_);
    SlotEntry &entry = table_[token / tokens_per_slot];
    if (token % tokens_per_slot >= Ties::capacity) {
        --entry.release_fences;
    } else {
        --entry.publish_fences;
        entry.fault = result != cuda::success ? result : entry.fault;
    }
    commit(std::move(lock));
}

// Posts the frames at the head of the queue whose streams have finished, and then any end.
void Writer::commit(std::unique_lock<std::mutex> lock) noexcept {
    bool reached_end = false;
    while (!queue_.empty() && table_[queue_.front().slot].publish_fences == 0) {
        Record record = queue_.front();
        SlotEntry &entry = table_[record.slot];
        if (entry.fault != cuda::success && !std::exchange(faulted_, true)) {
            set_end(GPUBUF_ERROR_GPU, fault_message(entry.fault).data());
        }
        if (any_missed(std::exchange(inputs_[record.slot], {}))) {
            record.flags |= GPUBUF_FRAME_DAMAGED;
        }
        if (faulted_) {
            entry.apply(SlotEvent::deliver); // to no one
        } else {
            post(record);
        }
        queue_.pop();
        reached_end = faulted_ || (ended() && queue_.empty());
    }
    if (reached_end) {
        announce_end(std::move(lock));
        return;
    }
    lock.unlock();
    control()->frame_published.notify();
    control()->slot_released.notify();
}

// Gives a frame to the readers. Returns whether a thread in acquire() must look again: for a slot
// that this has freed, or for a stall that it has started.
bool Writer::post(const Record &record) noexcept {
    SlotEntry &entry = table_[record.slot];
    entry.sequence = ordinary_.posted;
    const bool freed = post_to(Audience::ordinary, record);
    if (is_live()) {
        posted_at_ = Clock::now();
    }
    damaged_ += is_damaged(record.flags) ? 1 : 0;
    damaged_in_a_row_ = is_damaged(record.flags) ? damaged_in_a_row_ + 1 : 0;
    posted_losses_ = {record.total_lost_at_source, record.total_lost_to_stall};

    entry.apply(SlotEvent::deliver);
    if (entry.begun_at_ns) {
        finish_early(record);
    } else if (readers_.of(Audience::early) != 0) {
        post_early(record, ControlSlot::published);
    }
    return freed || readers_.listening() == 0 || readers_.of(Audience::early) != 0 ||
           memory_->pace != Pace::waits;
}

// Returns whether an offer may have been withdrawn.
bool Writer::post_to(Audience audience, const Record &record) noexcept {
    auto &[posted, next_place, newest_slot] = channels_[audience];
    const ReaderSet readers = readers_.of(audience) & ~groups_.members();
    control()[next_place].in_order[audience].post(posted, record);
    next_place.store(control().place_after(next_place), std::memory_order_relaxed);
    table_[record.slot].given |= readers;

    ReaderSet untaken = 0;
    const ReaderSet latest = readers & readers_.latest();
    if ((latest | readers_.of(Audience::early) | groups_.members()) != 0) {
        control()[record.slot].contents[audience].post(posted, record);
    }
    if (latest != 0) {
        untaken = readers_.offer(latest, record.slot);
        SlotEntry &replaced = table_[std::exchange(newest_slot, record.slot)];
        replaced.given &= ~untaken;
        note_unseen(replaced, untaken);
    }
    control()->posted[audience].store(++posted, std::memory_order_release);

    if ((control()->polling & readers) != 0) {
        readers_.wake(control()->polling.fetch_and(~readers) & readers);
    }
    if (groups_.members() != 0) {
        groups_.post(audience, record.slot);
    }
    return (untaken | groups_.members()) != 0;
}

void Writer::set_end(gpubuf_status status, std::string_view message) noexcept {
    end_status_ = status;
    end_message_ = {};
    message = message.empty() ? "the ring's writer has failed" : message;
    std::ranges::copy(clip(message, end_message_.size() - 1), end_message_.begin());
    for (size_t slot = 0; slot < slots_->count(); ++slot) {
        if (faulted_ ? table_[slot].is_followed() : table_[slot].state() == SlotState::arriving) {
            cut(slot);
        }
    }
}

void Writer::post_end() const noexcept {
    const bool visible = faulted_ || (ended() && queue_.empty());
    if (visible) {
        std::ranges::copy(end_message_, control()->end_message.begin());
    }
    control()->end_status = visible ? end_status_ : GPUBUF_OK;
}

void Writer::announce_end(std::unique_lock<std::mutex> lock) noexcept {
    if (faulted_ || queue_.empty()) {
        groups_.hand_over();
    }
    post_end();
    readers_.wake(readers_.all());
    lock.unlock();
    control()->frame_published.wake();
    control()->slot_released.wake();
    readers_changed_.notify();
}

void Writer::end(gpubuf_status status, std::string_view message) noexcept {
    std::unique_lock lock{mutex_};
    if (!ended()) {
        set_end(status, message);
        announce_end(std::move(lock));
    }
}

void Writer::flush() noexcept {
    const cuda::Teardown teardown;
    control()->slot_released.wait(Deadline{GPUBUF_FOREVER}, [this] {
        const std::lock_guard lock{mutex_};
        return queue_.empty();
    });
}

gpubuf_ring_stats Writer::stats() const noexcept {
    const std::lock_guard lock{mutex_};
    return {.struct_size = 0,
            .readers = static_cast<uint32_t>(std::popcount(readers_.listening())),
            .slot_count = slots_->count(),
            .slots_in_use = table_.count_in_use(),
            .published = ordinary_.posted,
            .lost_at_source = lost_at_source_,
            .lost_to_stall = lost_to_stall_};
}

uint64_t Writer::count_published() const noexcept {
    const std::lock_guard lock{mutex_};
    return ordinary_.posted + queue_.size();
}

} // namespace gpubuf::impl
