// SPDX-License-Identifier: MIT
// Where frames come from.
#pragma once

#include "format.hpp"
#include "input.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace grab {

class Source {
public:
    Source() = default;
    Source(const Source &) = delete;
    Source &operator=(const Source &) = delete;
    virtual ~Source() = default;

    [[nodiscard]] virtual const Format &format() const noexcept = 0;

    /// Fills `luma` with the next frame, rows back to back. Empty at the end, or after a stop.
    virtual std::optional<FrameInfo> read(std::span<std::byte> luma) = 0;
};

/// Reads the header at once, and throws if it is bad.
std::unique_ptr<Source> make_y4m_source(Input input);

std::unique_ptr<Source> make_pattern_source(int width, int height, uint64_t frames);

} // namespace grab
