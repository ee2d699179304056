// SPDX-License-Identifier: MIT
// Recording rings to MCAP files, and reading those. Link with libgpubuf-recording.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <memory>

#pragma GCC visibility push(default)

namespace gpubuf {

/// With a split, `keep`, `before` or `after`, the recorder's path names a folder.
struct RecorderOptions {
    bool overwrite = false;
    uint64_t frames = 0; // stop after this many of each ring; 0 for no limit

    // For the rings that are given by their paths, as in ReaderOptions.
    Duration wait{};
    bool reconnect = false;
    bool reconnect_after_end = false;

    uint64_t split_size = 0; // start a new file before one passes this size, or this time
    Duration split_time{};
    uint32_t keep = 0; // delete all but this many of the newest files; 0 keeps all

    Duration before{}; // record only around each trigger()
    Duration after{};
    uint64_t memory = 0; // the most for the frames of `before`; 0 chooses by the rings' formats
};

struct RecordedRingStats {
    std::string path; // "" for a reader
    std::string topic;
    uint64_t frames = 0;
    uint64_t damaged = 0;
    uint64_t dropped = 0;
    uint64_t lost_at_source = 0;
    uint64_t lost_to_stall = 0;
};

struct RecorderStats {
    std::string file; // the newest, or the folder if it has none yet
    std::vector<RecordedRingStats> rings{};
    uint64_t bytes = 0;  // of all its files
    std::string error{}; // what close() will throw
};

/// Writes rings to a file on threads of its own.
///
///     gpubuf::Recorder recorder{{"left.ring", "right.ring"}, "run.mcap"};
///     recorder.wait(std::chrono::seconds{60});
///     recorder.close();
class Recorder {
public:
    /// A ring to record. With no `topic`, it is named after its socket, or else "/ring".
    struct Input {
        Input(std::string socket, std::string name = {})
            : path{std::move(socket)}, topic{std::move(name)} {}
        Input(const char *socket) : path{socket} {}

        /// Nothing else may take its frames. The recorder stops it at the end.
        Input(std::shared_ptr<Reader> given, std::string name = {})
            : topic{std::move(name)}, reader{std::move(given)} {}
        Input(Reader given, std::string name = {})
            : Input{std::make_shared<Reader>(std::move(given)), std::move(name)} {}

        std::string path; // beside a reader, it only names the topic
        std::string topic;
        std::shared_ptr<Reader> reader;
    };

    /// Errors: INVALID for options that contradict each other; BUSY if the file exists, or another
    /// recorder is writing it; those of Reader, unless the options wait for the ring.
    Recorder(std::vector<Input> inputs, const std::string &path,
             const RecorderOptions &options = {});
    Recorder(Recorder &&) noexcept;
    Recorder &operator=(Recorder &&) noexcept;

    /// Closes the file too, but cannot report a failure.
    ~Recorder();

    /// Starts a clip, or makes the current one longer. Returns the file that will hold it.
    std::string trigger();

    /// Returns whether the recording has ended, and its last file is closed.
    bool wait(Duration timeout = std::chrono::seconds::max());

    /// Has it end, after the frames that were published before now. It does not wait. A clip gets
    /// its whole `after` first, unless `cut_clip` is set.
    void stop(bool cut_clip = false);

    /// Stops, and waits. Throws if a ring or the disk has failed.
    void close();

    [[nodiscard]] RecorderStats stats() const;

    /// What has happened since the last call that a person should know, such as a ring's failure.
    std::vector<std::string> take_notes();

private:
    class __attribute__((visibility("hidden"))) State;
    std::unique_ptr<State> state_;
};

/// It owns its pixels. See Frame for the members.
class RecordedFrame {
public:
    [[nodiscard]] const Format &format() const noexcept { return contents_->format; }
    [[nodiscard]] uint64_t sequence() const noexcept { return frame().sequence; }
    [[nodiscard]] int64_t timestamp_ns() const noexcept { return frame().timestamp_ns; }
    [[nodiscard]] bool damaged() const noexcept {
        return (frame().flags & GPUBUF_FRAME_DAMAGED) != 0;
    }
    [[nodiscard]] bool bottom_field() const noexcept {
        return (frame().flags & GPUBUF_FRAME_BOTTOM_FIELD) != 0;
    }
    [[nodiscard]] uint64_t dropped() const noexcept { return frame().dropped; }
    [[nodiscard]] uint64_t lost_at_source() const noexcept { return frame().lost_at_source; }
    [[nodiscard]] uint64_t lost_to_stall() const noexcept { return frame().lost_to_stall; }
    [[nodiscard]] size_t bytes_used() const noexcept {
        return static_cast<size_t>(frame().bytes_used);
    }
    [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
        return {contents_->pixels.get(), bytes_used()};
    }
    [[nodiscard]] std::span<const std::byte> meta() const noexcept {
        return std::as_bytes(std::span{contents_->meta});
    }
    [[nodiscard]] Image host() const noexcept {
        return {contents_->pixels.get(), frame(), format().plane_count};
    }

    /// When it was captured, in nanoseconds since 1970.
    [[nodiscard]] uint64_t log_time_ns() const noexcept { return contents_->log_time_ns; }

    /// What is wrong with it in the file, which makes it damaged; or "".
    [[nodiscard]] const std::string &problem() const noexcept { return contents_->problem; }

    /// For a Converter.
    [[nodiscard]] const Array &array() const noexcept { return contents_->array; }
    operator Converter::Input() const noexcept { return array(); }

private:
    friend class RecordedFrames;

    struct Contents {
        Format format{};
        gpubuf_frame frame{};
        Array array{};
        std::unique_ptr<std::byte[]> pixels;
        std::string meta;
        std::string problem;
        uint64_t log_time_ns = 0;
    };

    [[nodiscard]] const gpubuf_frame &frame() const noexcept { return contents_->frame; }

    std::shared_ptr<const Contents> contents_;
};

namespace recording {
class Archive;
} // namespace recording

/// One topic's frames, in the order of their capture. Each is read when it is asked for.
class RecordedFrames {
public:
    [[nodiscard]] size_t size() const noexcept;

    /// The first frame's. A later one has another if its ring's writer was restarted with that.
    [[nodiscard]] Format format() const;

    RecordedFrame operator[](size_t index) const;

    /// The frame whose timestamp_ns() is nearest.
    [[nodiscard]] RecordedFrame at(int64_t timestamp_ns) const;

private:
    friend class Recording;

    std::shared_ptr<recording::Archive> archive_;
    size_t topic_ = 0;
};

/// An MCAP file, or a folder of them, that gpubuf or rosbag2 wrote. Any thread may use it.
///
///     gpubuf::Recording recording{"run.mcap"};
///     gpubuf::RecordedFrame frame = recording["/left"][17];
class Recording {
public:
    explicit Recording(const std::string &path);

    /// Those that have frames, in the file's order.
    [[nodiscard]] std::vector<std::string> topics() const;

    RecordedFrames operator[](const std::string &topic) const;

    /// Why some frames could not be found in it, or "".
    [[nodiscard]] const std::string &problem() const noexcept;

private:
    std::shared_ptr<recording::Archive> archive_;
};

} // namespace gpubuf

#pragma GCC visibility pop
