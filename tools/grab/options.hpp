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

inline constexpr int max_side = 16384;
inline constexpr uint64_t default_pattern_frames = 300;

enum class Processor { automatic, gpu, cpu };

enum class Kind { stream, camera, socket, absent };

struct Options {
    std::string source;
    Kind kind = Kind::stream; // the pattern counts as a stream
    bool is_pattern = false;
    bool is_rtp = false; // a camera that gives rows
    gpubuf::CameraOptions camera{.memory = {.label = "gpubuf-grab"}};
    std::optional<std::string> output;
    bool overwrite = false;
    bool edges = false;
    std::optional<uint64_t> frames;
    std::optional<int> band_rows; // if frames are passed on and filtered as they arrive
    Processor processor = Processor::automatic;
    int gpu = 0;
    bool json = false;

    std::optional<std::string> share;
    std::string share_group;
    uint32_t wait_for_readers = 0;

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
