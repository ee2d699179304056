// SPDX-License-Identifier: MIT
// Reading a ring. Include <gpubuf/gpubuf.hpp>.
#pragma once

#include <gpubuf/cxx/buffer.hpp>
#include <gpubuf/cxx/format.hpp>
#include <gpubuf/cxx/scratch.hpp>

#include <chrono>
#include <optional>
#include <utility>

namespace gpubuf {

class Reader;

enum class ReadMode { every = GPUBUF_READ_EVERY, latest = GPUBUF_READ_LATEST };

/// See gpubuf_reader_options.
struct ReaderOptions {
    ReadMode mode = ReadMode::every;
    int gpu = no_gpu;
    Duration spin{};
    bool early = false;      // GPUBUF_READER_EARLY
    std::string_view name{}; // not a string, so that the options can be constexpr
    Duration wait{};
    bool reconnect = false;           // GPUBUF_READER_RECONNECT
    bool reconnect_after_end = false; // GPUBUF_READER_RECONNECT_AFTER_END
    bool keep_damaged = false;        // GPUBUF_READER_KEEP_DAMAGED
    std::string_view group{};
};

using ReaderStats = gpubuf_reader_stats;

namespace detail {

// For a call that takes frames. Returns false after a timeout, and at the end of the stream.
inline bool took(int status, bool &ended) {
    if (status == GPUBUF_END) {
        __atomic_store_n(&ended, true, __ATOMIC_RELAXED);
    }
    return status != GPUBUF_END && in_time(status);
}

} // namespace detail

/// What can be asked of a frame that has no name, as in reader.next()->sequence(). Such a frame is
/// released at the end of its statement, so only a Frame in a variable gives pointers.
class FrameWithoutPointers {
public:
    [[nodiscard]] uint64_t sequence() const noexcept { return frame_.sequence; }
    [[nodiscard]] uint64_t epoch() const noexcept { return frame_.epoch; }
    [[nodiscard]] int64_t timestamp_ns() const noexcept { return frame_.timestamp_ns; }
    [[nodiscard]] bool damaged() const noexcept {
        return (frame_.flags & GPUBUF_FRAME_DAMAGED) != 0;
    }
    [[nodiscard]] bool bottom_field() const noexcept {
        return (frame_.flags & GPUBUF_FRAME_BOTTOM_FIELD) != 0;
    }
    [[nodiscard]] size_t slot_index() const noexcept {
        return static_cast<size_t>(frame_.slot_index);
    }
    [[nodiscard]] const Format &format() const noexcept {
        return released_format_
                   ? *released_format_
                   : detail::format_or_none(reader_ != nullptr ? frame_.format : nullptr);
    }

    /// Frames missing between the reader's previous one and this, by cause: see gpubuf_frame.
    [[nodiscard]] uint64_t dropped() const noexcept { return frame_.dropped; }
    [[nodiscard]] uint64_t lost_at_source() const noexcept { return frame_.lost_at_source; }
    [[nodiscard]] uint64_t lost_to_stall() const noexcept { return frame_.lost_to_stall; }

    [[nodiscard]] size_t bytes_used() const noexcept {
        return static_cast<size_t>(frame_.bytes_used);
    }

    /// A copy in device memory, for kernels on `stream` that read the frame many times.
    [[nodiscard]] Image upload(Scratch &scratch, Stream stream) {
        return at(
            detail::get<void *>(gpubuf_reader_upload, holder(), &frame_, scratch.handle(), stream));
    }

    /// Fills `host` from the start of the frame, which may be in device memory, and waits for that.
    void download(std::span<std::byte> host) const {
        detail::check(gpubuf_reader_download(holder(), &frame_, host.data(), host.size()));
    }

    /// The bytes at the start of the frame that are final. An early reader may use only those.
    [[nodiscard]] uint64_t arrived() const {
        return detail::get<uint64_t>(gpubuf_reader_arrived, holder(), &frame_);
    }

    /// Waits until the first `bytes` bytes are final. Throws GPUBUF_ERROR_INCOMPLETE if they never
    /// will be.
    void wait(uint64_t bytes) const {
        detail::check(gpubuf_reader_wait_bytes(holder(), &frame_, bytes, GPUBUF_FOREVER));
    }

    /// Waits until the frame is published. Throws likewise, and also if it turns out damaged. Only
    /// then are an early frame's sequence(), meta(), damaged() and bytes_used() final.
    void wait() { detail::check(gpubuf_reader_wait_published(holder(), &frame_, GPUBUF_FOREVER)); }

    /// The same, but returns false for a frame that is cut or damaged.
    [[nodiscard]] bool confirm() {
        const int status = gpubuf_reader_wait_published(holder(), &frame_, GPUBUF_FOREVER);
        detail::check(status != GPUBUF_ERROR_INCOMPLETE ? status : GPUBUF_OK);
        return status == GPUBUF_OK;
    }

    /// These two return false after the timeout.
    [[nodiscard]] bool try_wait(uint64_t bytes, Duration timeout) const {
        return detail::in_time(
            gpubuf_reader_wait_bytes(holder(), &frame_, bytes, detail::timeout_ns(timeout)));
    }

    [[nodiscard]] bool try_wait(Duration timeout = {}) {
        return detail::in_time(
            gpubuf_reader_wait_published(holder(), &frame_, detail::timeout_ns(timeout)));
    }

    /// Makes later work on `stream` wait for the first `bytes` bytes. See gpubuf_reader_wait_on.
    void wait_on(Stream stream, uint64_t bytes, int gpu = no_gpu) {
        detail::check(gpubuf_reader_wait_on(holder(), &frame_, stream, gpu, bytes));
    }

    /// Releases the frame without blocking, and throws if that fails. Afterwards the frame has no
    /// bytes and no planes, but its format and its numbers can still be read.
    void release() {
        const int status = gpubuf_reader_release(holder(), &frame_);
        if (status != GPUBUF_ERROR_INVALID) {
            released_format_ = format(); // the reader may now be destroyed first
            reader_ = nullptr;
        }
        detail::check(status);
    }

protected:
    FrameWithoutPointers() noexcept { frame_.struct_size = sizeof frame_; }
    FrameWithoutPointers(const FrameWithoutPointers &) = default;
    FrameWithoutPointers &operator=(const FrameWithoutPointers &) = default;
    ~FrameWithoutPointers() = default;

    [[nodiscard]] gpubuf_reader *holder() const {
        if (reader_ == nullptr) {
            throw Error{GPUBUF_ERROR_INVALID,
                        "this frame is no longer held: it was released or moved from"};
        }
        return reader_;
    }

    [[nodiscard]] Image at(const void *data) const noexcept {
        return {data, frame_, reader_ != nullptr ? static_cast<size_t>(format().plane_count) : 0};
    }

    gpubuf_reader *reader_ = nullptr;
    gpubuf_frame frame_{};
    std::optional<Format> released_format_;
};

/// A frame that a reader holds. Its data stays unchanged until this object is released or destroyed
/// and the streams that it is tied to have finished their work. Must not outlive its reader.
class Frame : public FrameWithoutPointers {
    struct Key {
        explicit Key() = default;
    };

public:
    /// For Reader and Aligner, which construct an empty frame and then fill it in place.
    explicit Frame(Key /*key*/) noexcept {}

    Frame(Frame &&other) noexcept : FrameWithoutPointers{other} { other.reader_ = nullptr; }

    Frame &operator=(Frame other) noexcept {
        std::swap(reader_, other.reader_);
        std::swap(frame_, other.frame_);
        std::swap(released_format_, other.released_format_);
        return *this;
    }

    /// Blocks only while a tied stream is being captured: see gpubuf_reader_release_blocking.
    ~Frame() {
        if (reader_ != nullptr) {
            gpubuf_reader_release_blocking(reader_, &frame_);
        }
    }

    /// The part of the slot that the writer filled, in host memory. Empty after release(). Throws
    /// for device memory.
    template <class T = std::byte> [[nodiscard]] std::span<const T> bytes() const & {
        if (reader_ == nullptr) {
            return {};
        }
        return {static_cast<const T *>(detail::host_address(frame_.host)),
                bytes_used() / sizeof(T)};
    }

    /// The metadata that was published with the frame. Empty after release().
    [[nodiscard]] std::span<const std::byte> meta() const &noexcept {
        return {static_cast<const std::byte *>(frame_.meta),
                reader_ != nullptr ? static_cast<size_t>(frame_.meta_size) : 0};
    }

    /// The frame at its host address, for the CPU. Throws for device memory.
    [[nodiscard]] Image host() const & {
        return at(detail::host_address(frame_.host, reader_ != nullptr));
    }

    /// The frame at its device pointer, for kernels on `stream` to read in place. The slot is not
    /// reused until the stream has finished the work queued before the frame's release. If `stream`
    /// is a default stream, `gpu` selects its GPU: see gpubuf_stream.
    [[nodiscard]] Image on(Stream stream, int gpu = no_gpu) & {
        return at(detail::get<const void *>(gpubuf_reader_tie, holder(), &frame_, stream, gpu));
    }

    /// For a kernel on `stream` that takes a gpubuf::Progress: see <gpubuf/device.cuh>.
    [[nodiscard]] gpubuf_progress progress(Stream stream, int gpu = no_gpu) & {
        return detail::get<gpubuf_progress>(gpubuf_reader_progress, holder(), &frame_, stream, gpu);
    }

    /// A temporary frame would be released before its pointer was used. Put it in a variable.
    template <class T = std::byte> void bytes() const && = delete;
    void meta() const && = delete;
    void host() const && = delete;

private:
    friend class Aligner;
    friend class Converter;
    friend class Like;
    friend class Reader;
};

/// A std::optional<Frame> whose -> also knows a temporary from a variable.
class OptionalFrame : public std::optional<Frame> {
public:
    using optional::optional;
    OptionalFrame(optional &&other) noexcept : optional{std::move(other)} {}

    Frame *operator->() &noexcept { return &**this; }
    const Frame *operator->() const &noexcept { return &**this; }
    FrameWithoutPointers *operator->() &&noexcept { return &**this; }
};

/// Takes a ring's frames.
///
///     gpubuf::Reader reader{"camera.ring"};   // or ring.reader()
///     while (auto frame = reader.next()) {
///         uint8_t corner = frame->host().plane(0).row(0)[0];
///     }
class Reader {
public:
    /// Joins the ring that is shared at `path`.
    explicit Reader(const std::string &path, const ReaderOptions &options = {})
        : Reader{gpubuf_reader_connect, path.c_str(), options} {}

    /// Blocks until a frame arrives. Returns nothing only at the end of the stream.
    [[nodiscard]] OptionalFrame next() { return take(GPUBUF_FOREVER); }

    /// Also returns nothing after the timeout. Call ended() to tell the two cases apart.
    [[nodiscard]] OptionalFrame try_next(Duration timeout = {}) {
        return take(detail::timeout_ns(timeout));
    }

    /// Ends the stream for this reader alone, from any thread. Held frames stay valid.
    void stop() { detail::check(gpubuf_reader_stop(handle())); }

    /// Whether next() or try_next() has reached the end of the stream.
    [[nodiscard]] bool ended() const noexcept { return __atomic_load_n(&ended_, __ATOMIC_RELAXED); }

    /// For poll(): readable when try_next() would return a frame, reach the end, or throw.
    [[nodiscard]] int fd() { return detail::get<int>(gpubuf_reader_fd, handle()); }

    [[nodiscard]] ReaderStats stats() const {
        return detail::get<ReaderStats>(gpubuf_reader_get_stats, handle());
    }

    /// For a reader that reconnects these two can change: see gpubuf_reader_format.
    [[nodiscard]] const Format &format() const noexcept {
        return detail::format_or_none(gpubuf_reader_format(handle()));
    }

    [[nodiscard]] BufferView buffer() const noexcept {
        return BufferView{gpubuf_reader_buffer(handle())};
    }

    [[nodiscard]] gpubuf_reader *handle() const noexcept { return handle_.get(); }

private:
    friend class RingView;

    template <class Join, class Source>
    Reader(Join join, Source source, const ReaderOptions &options) {
        gpubuf_reader_options c = GPUBUF_READER_OPTIONS_INIT;
        c.mode = static_cast<int32_t>(options.mode);
        c.gpu = options.gpu;
        c.flags = (options.early ? GPUBUF_READER_EARLY : 0) |
                  (options.reconnect ? GPUBUF_READER_RECONNECT : 0) |
                  (options.reconnect_after_end ? GPUBUF_READER_RECONNECT_AFTER_END : 0) |
                  (options.keep_damaged ? GPUBUF_READER_KEEP_DAMAGED : 0);
        const std::string name{options.name};
        const std::string group{options.group};
        c.name = name.c_str();
        c.group = group.empty() ? nullptr : group.c_str();
        c.wait_ns = detail::timeout_ns(options.wait);
        c.spin_ns = detail::timeout_ns(options.spin);
        handle_.reset(detail::get<gpubuf_reader *>(join, source, &c));
    }

    OptionalFrame take(int64_t timeout_ns) {
        OptionalFrame frame{std::in_place, Frame::Key{}};
        if (detail::took(gpubuf_reader_next(handle(), timeout_ns, &frame->frame_), ended_)) {
            frame->reader_ = handle();
        } else {
            frame.reset();
        }
        return frame;
    }

    detail::Handle<gpubuf_reader, gpubuf_reader_destroy> handle_;
    bool ended_ = false; // accessed atomically; a std::atomic would not move
};

} // namespace gpubuf
