// SPDX-License-Identifier: MIT
// Frames, for the types that take them from a reader.
#pragma once

#include "copy.hpp"
#include "overdue.hpp"

namespace gpubuf::python {

struct HeldFrame {
    [[nodiscard]] bool release() const;
    void release_blocking() const;

    gpubuf_reader *reader;
    gpubuf_frame frame;
    std::vector<ForeignStream> streams{};
};

/// What a reader shares with its frames.
struct ReaderState {
    ReaderState(std::shared_ptr<Reader> opened, int named_gpu)
        : reader{std::move(opened)}, gpu{named_gpu} {}

    std::shared_ptr<Reader> reader;
    int gpu;

    // Of the last frame's ring. They are copies, since a reader that reconnects frees the ring.
    uint64_t epoch = 0;
    std::shared_ptr<const Format> format = std::make_shared<const Format>(reader->format());
    BufferInfo info = reader->buffer().info();

    Overdue<HeldFrame> overdue{};
    std::shared_ptr<SpareBlocks> spare_blocks = std::make_shared<SpareBlocks>();
};

class FrameLease;

/// What is known of the frame can still be read once it is closed.
struct FrameObject : Closable<FrameLease>, gpubuf_frame {
    /// Takes over a frame that the state's reader has just given.
    FrameObject(const std::shared_ptr<ReaderState> &state, const gpubuf_frame &frame);

    void describe(const gpubuf_frame &frame);
    [[nodiscard]] nb::bytes meta_copy() const {
        return nb::bytes{meta_bytes.data(), meta_bytes.size()};
    }

    /// On the CPU if there is no stream.
    void convert(const Converter &converter, const Array &out, const Array *boxes,
                 const std::optional<ForeignStream> &stream);

    std::shared_ptr<const Format> own_format;
    std::string meta_bytes;
};

} // namespace gpubuf::python
