// SPDX-License-Identifier: MIT
// The writer's side of a ring. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/pool.hpp>
#include <gpubuf/cxx/reader.hpp>
#include <gpubuf/cxx/report.hpp>

#include <array>
#include <memory_resource>
#include <new>
#include <vector>

namespace gpubuf {

using RingStats = gpubuf_ring_stats;

/// See gpubuf_ring_options.
struct RingOptions {
    size_t meta_size = 0;
    bool in_order = false; // GPUBUF_RING_IN_ORDER
    Duration stall_timeout{};
    bool live = false; // GPUBUF_RING_LIVE
};

/// A frame that another was made from. The reader must still hold it if it has metadata.
class Like {
public:
    Like() = default;
    Like(const gpubuf_frame &frame) noexcept : frame_{&frame} {}
    Like(const std::optional<Frame> &frame) : Like{frame.value()} {}
    Like(const Frame &frame) : frame_{&frame.frame_} {
        if (frame_->meta_size != 0) {
            (void)frame.holder();
        }
    }

    [[nodiscard]] const gpubuf_frame *get() const noexcept { return frame_; }

private:
    const gpubuf_frame *frame_ = nullptr;
};

/// Not -1, which is what a failed read() gives.
inline constexpr uint64_t all_bytes = uint64_t{1} << 63;

/// See gpubuf_publish_options.
struct PublishOptions {
    Like like{};
    int64_t timestamp_ns = GPUBUF_TIMESTAMP_NOW;
    uint64_t bytes_used = all_bytes; // 0 is none
    bool damaged = false;
    uint64_t lost_at_source = 0;
    uint64_t lost_to_stall = 0;
    bool empty = false; // GPUBUF_PUBLISH_EMPTY
    std::span<const std::byte> meta{};
    bool bottom_field = false; // GPUBUF_FRAME_BOTTOM_FIELD
    std::array<uint32_t, GPUBUF_MAX_PLANES> plane_shifts{};
};

namespace detail {

inline void publish(gpubuf_ring *ring, size_t index, const PublishOptions &options,
                    uint32_t flags = 0) {
    gpubuf_publish_options c = GPUBUF_PUBLISH_OPTIONS_INIT;
    c.flags = flags | (options.damaged ? GPUBUF_FRAME_DAMAGED : 0) |
              (options.empty || options.bytes_used == 0 ? GPUBUF_PUBLISH_EMPTY : 0) |
              (options.bottom_field ? GPUBUF_FRAME_BOTTOM_FIELD : 0);
    c.timestamp_ns = options.timestamp_ns;
    c.bytes_used = options.bytes_used != all_bytes ? options.bytes_used : 0;
    c.like = options.like.get();
    c.lost_at_source = options.lost_at_source;
    c.lost_to_stall = options.lost_to_stall;
    c.meta = options.meta.data();
    c.meta_size = options.meta.size();
    std::ranges::copy(options.plane_shifts, c.plane_shifts);
    check(gpubuf_ring_publish(ring, index, &c));
}

} // namespace detail

/// A slot's memory for the CPU: a span that also has the format's planes.
template <class T> class SlotSpan : public std::span<T> {
public:
    SlotSpan(std::span<T> all, const WritableImage &image) noexcept
        : std::span<T>{all}, image_{image} {}
    using std::span<T>::operator=;

    [[nodiscard]] size_t plane_count() const noexcept { return image_.plane_count(); }

    template <class U = uint8_t> [[nodiscard]] Plane<U> plane(size_t index) const {
        return image_.plane<U>(index);
    }

private:
    WritableImage image_;
};

/// A slot that the writer holds, until publish() or destruction. Must not outlive its ring.
class RingSlot : public detail::HeldSlot<gpubuf_ring, gpubuf_ring_release> {
public:
    RingSlot(gpubuf_ring *ring, const gpubuf_slot &slot) noexcept
        : HeldSlot{ring, slot}, format_{gpubuf_ring_format(ring)} {}

    /// Throws for device memory.
    template <class T = std::byte> [[nodiscard]] SlotSpan<T> host() const {
        return {SlotView::host<T>(), {SlotView::host().data(), *format_}};
    }

    /// The slot at its device pointer, for work on `stream` to fill. Readers get the frame only
    /// when the stream has finished the work queued before publish(). If `stream` is a default
    /// stream, `gpu` selects its GPU: see gpubuf_stream.
    [[nodiscard]] WritableImage on(Stream stream, int gpu = no_gpu) {
        void *data = detail::get<void *>(gpubuf_ring_tie, owner(), index(), stream, gpu);
        return {data, *format_};
    }

    /// Gives the frame to the early readers now. See gpubuf_ring_begin.
    void begin(int64_t timestamp_ns = GPUBUF_TIMESTAMP_NOW) {
        detail::check(gpubuf_ring_begin(owner(), index(), timestamp_ns));
    }

    /// Tells the early readers that the first `bytes` bytes are final.
    void advance(uint64_t bytes) { detail::check(gpubuf_ring_advance(owner(), index(), bytes)); }

    /// Abandons the frame now, as destroying the slot would. See gpubuf_ring_abandon.
    void abandon() { detail::check(gpubuf_ring_abandon(owner(), index())); }

    /// Where a card writes that count, in the ring's buffer. See gpubuf_ring_get_progress_offset.
    [[nodiscard]] size_t progress_offset() const {
        return detail::get<size_t>(gpubuf_ring_get_progress_offset, owner(), index());
    }

    /// Never waits. See gpubuf_ring_publish.
    void publish(const PublishOptions &options = {}) {
        detail::publish(owner(), index(), options);
        owner_ = nullptr;
    }

    /// Keeps the slot acquired after this object is destroyed, so that an SDK can fill it. Publish
    /// it later by passing its address to Ring::publish(). See gpubuf_ring_queue.
    SlotView keep_acquired() noexcept {
        gpubuf_ring_queue(std::exchange(owner_, nullptr), index());
        return *this;
    }

private:
    friend class Converter;

    const Format *format_;
};

/// A ring that something else writes, such as a camera.
class RingView {
public:
    explicit RingView(const gpubuf_ring *handle) noexcept : handle_{handle} {}

    [[nodiscard]] Reader reader(const ReaderOptions &options = {}) const {
        return {gpubuf_reader_create, handle_, options};
    }

    /// Lets other processes read the ring through a socket at `path`. This user and root may
    /// connect, and so may the members of `group` if one is given.
    void share(const std::string &path, const std::string &group = {}) const {
        detail::check(
            gpubuf_ring_share(handle_, path.c_str(), group.empty() ? nullptr : group.c_str()));
    }

    [[nodiscard]] RingStats stats() const {
        return detail::get<RingStats>(gpubuf_ring_get_stats, handle_);
    }

    [[nodiscard]] RingReport report() const {
        return detail::get<RingReport>(gpubuf_ring_get_report, handle_);
    }

    [[nodiscard]] std::vector<ReaderInfo> readers() const {
        const RingReport now = report();
        return {now.readers, now.readers + now.reader_count};
    }

    /// Waits until the ring has at least `count` readers. Returns false after the timeout.
    [[nodiscard]] bool wait_for_readers(uint32_t count, Duration timeout) const {
        return detail::in_time(
            gpubuf_ring_wait_for_readers(handle_, count, detail::timeout_ns(timeout)));
    }

    void wait_for_readers(uint32_t count) const {
        detail::check(gpubuf_ring_wait_for_readers(handle_, count, GPUBUF_FOREVER));
    }

    /// Every slot, acquired or not.
    [[nodiscard]] std::vector<SlotView> slots() const {
        std::vector<SlotView> all;
        for (const uint64_t count = stats().slot_count; all.size() < count;) {
            all.emplace_back(detail::get<gpubuf_slot>(gpubuf_ring_get_slot, handle_, all.size()));
        }
        return all;
    }

    [[nodiscard]] const Format &format() const noexcept {
        return detail::format_or_none(gpubuf_ring_format(handle_));
    }

    [[nodiscard]] BufferView buffer() const noexcept {
        return BufferView{gpubuf_ring_buffer(handle_)};
    }

private:
    const gpubuf_ring *handle_;
};

/// The writer's side of a ring. Call end() when it is done: destroying it otherwise tells the
/// readers that the writer has failed.
///
///     gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("GREY"), 640, 480), 8};
///     gpubuf::RingSlot slot = ring.acquire();
///     slot.host().plane(0).row(y)[x] = 255;
///     slot.publish();
class Ring : public detail::Owning<RingView, gpubuf_ring, gpubuf_ring_destroy> {
public:
    Ring(const Format &format, size_t slot_count, const MemoryOptions &memory = {},
         const RingOptions &options = {})
        : Owning{create(format, slot_count, detail::to_c(memory), options)} {}

    /// Waits for a slot whose frame no reader holds or has yet to read. Once the ring has ended,
    /// throws an Error with the code GPUBUF_END.
    [[nodiscard]] RingSlot acquire() {
        return {handle(), detail::get<gpubuf_slot>(gpubuf_ring_acquire, handle(), GPUBUF_FOREVER)};
    }

    /// Empty if no slot came free in time.
    [[nodiscard]] std::optional<RingSlot> try_acquire(Duration timeout = {}) {
        return detail::try_acquire<RingSlot>(gpubuf_ring_acquire, handle(), timeout);
    }

    /// Publishes the acquired slot that `host` points into, which an SDK has filled.
    void publish(const void *host, const PublishOptions &options = {}) {
        const auto slot = detail::get<gpubuf_slot>(gpubuf_ring_find_slot, handle(), host);
        detail::publish(handle(), slot.index, options);
    }

    /// Readers get the end of the stream after their pending frames.
    void end() { detail::check(gpubuf_ring_end(handle(), GPUBUF_OK, nullptr)); }

    /// Ends the stream with an error, which readers get after their pending frames.
    void end(const Error &error) {
        detail::check(gpubuf_ring_end(handle(), error.code(), error.what()));
    }

    using Owning::handle;

private:
    static gpubuf_ring *create(const Format &format, size_t slot_count,
                               const gpubuf_memory_options &memory, const RingOptions &options) {
        gpubuf_ring_options c = GPUBUF_RING_OPTIONS_INIT;
        c.flags =
            (options.in_order ? GPUBUF_RING_IN_ORDER : 0) | (options.live ? GPUBUF_RING_LIVE : 0);
        c.meta_size = options.meta_size;
        c.stall_timeout_ns = options.stall_timeout.count();
        return detail::get<gpubuf_ring *>(gpubuf_ring_create_with, &format, slot_count, &memory,
                                          &c);
    }
};

/// Gives out a ring's slots, one for each allocation, to an SDK or a container that takes a
/// std::pmr resource. Must not outlive the ring.
class RingResource final : public std::pmr::memory_resource {
public:
    explicit RingResource(Ring &ring) noexcept : ring_{ring.handle()} {}

private:
    void *do_allocate(size_t size, size_t alignment) override {
        void *host = gpubuf_ring_allocate_slot(ring_, size);
        if (host == nullptr || reinterpret_cast<uintptr_t>(host) % alignment != 0) {
            gpubuf_ring_free_slot(ring_, host);
            throw std::bad_alloc{};
        }
        return host;
    }

    void do_deallocate(void *host, size_t /*size*/, size_t /*alignment*/) override {
        gpubuf_ring_free_slot(ring_, host);
    }

    [[nodiscard]] bool do_is_equal(const memory_resource &other) const noexcept override {
        return this == &other;
    }

    gpubuf_ring *ring_;
};

} // namespace gpubuf

template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<gpubuf::SlotSpan<T>> = true;
