// SPDX-License-Identifier: MIT
// Everything that the grabber tells its user.
#pragma once

#include "luma.hpp"

#include <gpubuf/gpubuf.hpp>

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>

namespace grab {

struct Summary {
    Luma luma{};
    uint32_t fourcc = 0; // of the ring
    gpubuf::BufferInfo memory{};
    gpubuf::Transport transport{};
    std::string transport_reason{};
    int gpu = gpubuf::no_gpu;
    std::string processor_reason{}; // why not the GPU, where the choice was left open
    uint64_t frames = 0;
    uint64_t lost_at_source = 0;
    uint64_t lost_to_stall = 0;
    uint64_t skipped = 0; // because the grabber was behind
    uint64_t damaged = 0;
    double seconds = 0;
    std::string_view end = "complete";
    std::string error{};
};

/// One line on standard error, after the program's name. Control characters are escaped.
void say(std::string_view message);

std::string progress_line(uint64_t frames, double seconds);
void print_text(const Options &options, const Summary &summary);
void print_json(const Options &options, const Summary &summary, std::FILE *stream);

} // namespace grab
