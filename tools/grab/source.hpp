// SPDX-License-Identifier: MIT
// Sources whose frames the grabber itself puts into slots.
#pragma once

#include "format.hpp"
#include "input.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

namespace grab {

/// How a source reports a frame in parts. It calls `done` with 0 once it knows that there is a
/// frame, and with the bytes so far after each band.
struct Bands {
    size_t size;
    std::function<void(size_t bytes)> done;
};

class Source {
public:
    Source() = default;
    Source(const Source &) = delete;
    Source &operator=(const Source &) = delete;
    virtual ~Source() = default;

    [[nodiscard]] virtual const Format &format() const noexcept = 0;

    /// The pixel format of a whole frame, which starts with its luma.
    [[nodiscard]] virtual uint32_t fourcc() const noexcept = 0;

    /// Fills `pixels` with the next frame, or with only its luma if that is their size. Rows are
    /// back to back. Empty at the end, or after a stop.
    virtual std::optional<FrameInfo> read(std::span<std::byte> pixels, const Bands &bands) = 0;
};

/// Reads the header at once, and throws if it is bad.
std::unique_ptr<Source> make_y4m_source(Input input);

std::unique_ptr<Source> make_pattern_source(int width, int height, uint64_t frames);

} // namespace grab
