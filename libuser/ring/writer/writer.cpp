// SPDX-License-Identifier: MIT
#include "ring/writer/writer.hpp"

#include "base/error.hpp"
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

bool wants_progress(const gpubuf_format &format, const gpubuf_memory_options &memory,
                    const gpubuf_ring_options &options) {
    return memory.backend != GPUBUF_BACKEND_DEVICE &&
           format.frame_size <= ProgressWord::max_frame_size &&
           (options.flags & Writer::camera_flag) == 0;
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
    if (options.stall_timeout_ns > 0 && (options.flags & GPUBUF_RING_IN_ORDER) != 0) {
        fail(GPUBUF_ERROR_INVALID,
             "a ring in order cannot have a stall timeout: it must wait for "
             "any frame that a stuck reader holds, so skipping would not help");
    }
    if (count < 2) { // a latest-frame reader's offer would take the only one
        fail(GPUBUF_ERROR_INVALID, "a ring has 2 to ", GPUBUF_MAX_SLOTS, " slots, not ", count);
    }
    const bool needs_tail =
        wants_progress(format, memory, options) && !leaves_room_for_word(format);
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
    if (!empty && options.bytes_used == 0) {
        return {format.frame_size, flags};
    }
    const bool whole = covers(options.bytes_used, {format.planes, format.plane_count});
    return {options.bytes_used, whole ? flags : flags | GPUBUF_FRAME_DAMAGED};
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
          .progress = wants_progress(format, memory, options) ? progress_layout(format, *slots_)
                                                              : ProgressLayout{},
          .pace = options.stall_timeout_ns > 0 ? Pace::skips : Pace::waits}},
      default_gpu_{std::max(memory.gpu, 0)}, camera_{(options.flags & camera_flag) != 0},
      stall_timeout_{std::clamp<int64_t>(options.stall_timeout_ns, 0, longest_stall_timeout_ns)},
      states_{control(), (options.flags & GPUBUF_RING_IN_ORDER) != 0},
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

void Writer::require_acquired(size_t slot, const char *verb) const {
    if (!states_.is_acquired(slot)) {
        fail(GPUBUF_ERROR_INVALID, "cannot ", verb, " slot ", slot, ": it is not acquired");
    }
}

void Writer::require_unpublished(size_t slot, const char *verb) {
    require_acquired(slot, verb);
    if (states_[slot].published) {
        fail(GPUBUF_ERROR_INVALID, "cannot ", verb, " slot ", slot, ": it is published already");
    }
    require_running();
    if (states_[slot].abandoned) {
        fail(GPUBUF_ERROR_INVALID, "cannot ", verb, " slot ", slot, ": its frame was abandoned");
    }
}

std::optional<size_t> Writer::try_acquire(Loan loan, Clock::time_point *next_skip) {
    const auto lock = lock_spinning(mutex_);
    require_running();
    auto slot = states_.acquire(loan);
    if (!slot && note_stall()) {
        slot = states_.acquire(loan);
    }
    if (slot) {
        stall_ = {};
        if (memory_->progress && states_[*slot].loan != Loan::all) {
            memory_->progress_word(*slot).clear();
        }
    } else if (next_skip != nullptr) {
        *next_skip = stall_.next_skip;
    }
    return slot;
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
    require_acquired(slot, "tie a stream to");
    if (states_[slot].arriving) {
        fail(GPUBUF_ERROR_INVALID, "cannot tie a stream to slot ", slot,
             ": it has begun, and its progress would not wait for the stream");
    }
    if (states_.ties(slot).size() == 0) {
        states_[slot].tied_at = StreamInputs::now();
    }
    states_.ties(slot).add(tie);
    return device + slot * slots_->stride();
}

bool Writer::release(size_t slot) noexcept {
    return release(slot, lock_spinning(mutex_));
}

bool Writer::release(size_t slot, std::unique_lock<std::mutex> lock) noexcept {
    if (!states_.is_acquired(slot)) {
        return false;
    }
    const Ties ties = states_.ties(slot);
    states_[slot].acquired = false;
    states_[slot].release_fences = static_cast<uint8_t>(ties.size());
    const bool published = states_[slot].published;
    if (!published) {
        cut(slot);
    }
    lock.unlock();

    if (!published) {
        StreamInputs::discard(ties);
    }
    fence(slot, Stage::release, ties);
    control()->slot_released.notify();
    return true;
}

void Writer::take_back(size_t slot) noexcept {
    std::unique_lock lock{mutex_};
    if (std::exchange(states_[slot].loan, Loan::none) != Loan::none &&
        !release(slot, std::move(lock))) {
        control()->slot_released.notify();
    }
}

void Writer::publish(size_t slot, const gpubuf_publish_options &options,
                     const PlaneShifts &shifts) {
    control()[ordinary_.next_place].in_order[Audience::ordinary].prepare();
    const auto [bytes_used, flags] = contents_of(memory_->format, options);
    const auto meta = meta_of(options, memory_->metadata.capacity());

    auto lock = lock_spinning(mutex_);
    require_unpublished(slot);
    if (bytes_used < states_[slot].advanced) {
        fail(GPUBUF_ERROR_INVALID, "cannot publish ", bytes_used,
             " bytes: the frame was advanced to ", states_[slot].advanced,
             ", and progress cannot go back");
    }
    std::optional<Ties> ties;
    std::optional<NoCancel> no_cancel;
    if (states_.ties(slot).size() != 0) {
        no_cancel.emplace();
        ties = states_.ties(slot);
        const uint64_t tied_at = states_[slot].tied_at;
        lock.unlock();
        ties->require_no_capture();
        Inputs inputs = StreamInputs::of(*ties, tied_at);
        lock = lock_spinning(mutex_);
        require_unpublished(slot);
        inputs_[slot] = std::move(inputs);
    }

    SlotTable::State &state = states_[slot];
    if (state.arriving) {
        // The waits for a damaged frame end by their cancel words, once the readers know of that.
        if (!is_damaged(flags)) {
            memory_->progress_word(slot).store(bytes_used);
        }
        --arriving_;
    }
    memory_->metadata.write(slot, meta);
    const Record record{.slot = static_cast<uint32_t>(slot),
                        .flags = flags,
                        .timestamp_ns =
                            options.timestamp_ns != 0 ? options.timestamp_ns : state.begun_at_ns,
                        .bytes_used = bytes_used,
                        .total_lost_at_source = lost_at_source_ += options.lost_at_source,
                        .total_lost_to_stall = lost_to_stall_ += options.lost_to_stall,
                        .plane_shifts = shifts};
    state.published = true;
    state.acquired = (options.flags & GPUBUF_PUBLISH_KEEP) != 0;

    if (ties || !queue_.empty()) {
        state.queued = true;
        state.publish_fences = static_cast<uint8_t>(ties ? ties->size() : 0);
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
    SlotTable::State &state = states_[token / tokens_per_slot];
    if (token % tokens_per_slot >= Ties::capacity) {
        --state.release_fences;
    } else {
        --state.publish_fences;
        state.fault = result != cuda::success ? result : state.fault;
    }
    commit(std::move(lock));
}

// Posts the frames at the head of the queue whose streams have finished, and then any end.
void Writer::commit(std::unique_lock<std::mutex> lock) noexcept {
    bool reached_end = false;
    while (!queue_.empty() && states_[queue_.front().slot].publish_fences == 0) {
        Record record = queue_.front();
        SlotTable::State &state = states_[record.slot];
        if (state.fault != cuda::success && !std::exchange(faulted_, true)) {
            set_end(GPUBUF_ERROR_GPU, fault_message(state.fault).data());
        }
        state.queued = false;
        if (any_missed(std::exchange(inputs_[record.slot], {}))) {
            record.flags |= GPUBUF_FRAME_DAMAGED;
        }
        if (!faulted_) {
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
    SlotTable::State &state = states_[record.slot];
    state.sequence = ordinary_.posted;
    const bool freed = post_to(Audience::ordinary, record);
    posted_losses_ = {record.total_lost_at_source, record.total_lost_to_stall};

    if (state.arriving) {
        finish_early(record);
    } else if (readers_.of(Audience::early) != 0) {
        post_early(record, ControlSlot::published);
    }
    return freed || readers_.listening() == 0 || readers_.of(Audience::early) != 0 || camera_ ||
           skips_readers();
}

// Returns whether an offer was withdrawn.
bool Writer::post_to(Audience audience, const Record &record) noexcept {
    auto &[posted, next_place, newest_slot] = channel(audience);
    const ReaderSet readers = readers_.of(audience);
    control()[next_place].in_order[audience].post(posted, record);
    next_place.store(control().place_after(next_place), std::memory_order_relaxed);
    states_[record.slot].given |= readers;

    ReaderSet untaken = 0;
    const ReaderSet latest = readers & readers_.latest();
    if (latest != 0 || readers_.of(Audience::early) != 0) {
        control()[record.slot].contents[audience].post(posted, record);
    }
    if (latest != 0) {
        untaken = readers_.offer(latest, record.slot);
        states_[std::exchange(newest_slot, record.slot)].given &= ~untaken;
    }
    control()->posted[audience].store(++posted, std::memory_order_release);

    if ((control()->polling & readers) != 0) {
        readers_.wake(control()->polling.fetch_and(~readers) & readers);
    }
    return untaken != 0;
}

void Writer::set_end(gpubuf_status status, std::string_view message) noexcept {
    end_status_ = status;
    end_message_ = {};
    message = message.empty() ? "the ring's writer has failed" : message;
    std::ranges::copy(clip(message, end_message_.size() - 1), end_message_.begin());
    for (size_t slot = 0; slot < slots_->count(); ++slot) {
        if (faulted_ || !states_[slot].published) {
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
            .slots_in_use = states_.count_in_use(),
            .published = ordinary_.posted,
            .lost_at_source = lost_at_source_,
            .lost_to_stall = lost_to_stall_};
}

bool Writer::wait_for_readers(uint32_t count, int64_t timeout_ns) const {
    if (count > GPUBUF_MAX_READERS) {
        fail(GPUBUF_ERROR_INVALID, "cannot wait for ", count, " readers: a ring has at most ",
             GPUBUF_MAX_READERS);
    }
    return readers_changed_.wait(Deadline{timeout_ns}, [&] {
        const std::lock_guard lock{mutex_};
        require_running();
        return std::cmp_greater_equal(std::popcount(readers_.listening()), count);
    });
}

std::optional<Admission> Writer::join(const ReaderProfile &profile, PrivateFd &socket,
                                      const std::function<void(const Admission &)> &welcome) {
    std::unique_lock lock{mutex_};
    const uint64_t posted = channel(profile.audience).posted;
    const auto id = readers_.prepare_id(profile.audience, posted);
    if (!id) {
        return std::nullopt;
    }
    post_end(); // an earlier reader may have overwritten it
    const Admission admission{*id, posted, posted_losses_.first, posted_losses_.second};
    if (welcome) {
        welcome(admission);
    }
    readers_.add(*id, profile, std::move(socket));
    stall_.lagging &= ~reader_bit(*id);
    frames_skipped_[*id] = 0;
    lock.unlock();
    readers_changed_.notify();
    return admission;
}

void Writer::leave(size_t reader_id) noexcept {
    PrivateFd closed_outside_the_lock;
    {
        const std::lock_guard lock{mutex_};
        states_.forget(reader_id);
        closed_outside_the_lock = readers_.remove(reader_id);
    }
    control()->frame_published.wake(); // in case the reader had overwritten it
    control()->slot_released.wake();
}

} // namespace gpubuf::impl
