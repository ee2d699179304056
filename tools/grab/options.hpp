// SPDX-License-Identifier: MIT
// The command line.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace grab {

inline constexpr uint64_t default_pattern_frames = 300;

enum class Processor { automatic, gpu, cpu };

enum class Kind { stream, camera, socket, absent };

struct Transport {
    gpubuf::Transport kind;
    std::string reason; // why not an earlier kind
};

struct Size {
    int width;
    int height;
};

struct Options {
    std::string source;
    Kind kind = Kind::stream;    // the pattern counts as a stream
    std::optional<Size> pattern; // set if `source` names the built-in pattern
    std::optional<std::string> output;
    bool edges = false;
    std::optional<uint64_t> frames;
    std::optional<int> band_rows; // if frames are passed on and filtered as they arrive
    Processor processor = Processor::automatic;
    int gpu = 0;
    gpubuf::Backend backend = gpubuf::Backend::automatic;
    bool json = false;

    std::optional<Size> size;
    uint32_t pixel_format = 0;
    std::optional<uint32_t> pitch;
    gpubuf::Transport transport = gpubuf::Transport::automatic;

    std::optional<std::string> share;
    std::string share_group;
    uint32_t wait_for_readers = 0;
    std::chrono::nanoseconds stall_timeout{0};

    std::string name = "gpubuf-grab"; // as a reader
    std::chrono::nanoseconds wait_for_writer{0};
    bool reconnect = false;
    bool reconnect_after_end = false;

    [[nodiscard]] bool needs_luma() const noexcept { return edges || output; }
};

class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Empty once --help or --version has been answered. Throws UsageError.
std::optional<Options> parse_options(int argc, const char *const *argv);

} // namespace grab
