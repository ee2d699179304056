// SPDX-License-Identifier: MIT
// Frames from a YUV4MPEG2 stream.
#include "y4m/header.hpp"
#include "y4m/input.hpp"

#include <widen.hpp>

namespace gpubuf::sources {
namespace y4m {
namespace {

using impl::widen_to_16_bits;

class File final : public Source {
public:
    explicit File(const Request &request)
        : input_{request.name}, header_{read_header(request)},
          band_rows_{request.band_rows}, ring_{make_ring(request)} {}

    Ring &ring() override { return ring_; }

    bool produce(int stop_fd) override try {
        input_.stop_fd = stop_fd;
        ++frame_number_;
        return read_frame();
    } catch (const Error &error) {
        fail(error.code(), "frame ", frame_number_, ": ", error.what());
    }

private:
    Header read_header(const Request &request) {
        if (request.frame_rate.numerator != 0) {
            fail(GPUBUF_ERROR_UNSUPPORTED,
                 "a file takes no frame_rate: it goes at its readers' pace");
        }
        if (start_line(stream_magic.size()) == 0) {
            fail(GPUBUF_ERROR_INVALID, "empty, with no YUV4MPEG2 header");
        }
        check_magic(line_);
        finish_line("header");
        return parse_header(line_, request.fourcc == fourcc("GREY"), request.encoding);
    }

    // GREY asks for the luma alone, whatever its depth.
    [[nodiscard]] Ring make_ring(Request request) const {
        request.fourcc = request.fourcc == fourcc("GREY") ? 0 : request.fourcc;
        return ring_for(header_.format, request, false);
    }

    // The line comes before the slot, so that the end is seen although readers hold every slot.
    bool read_frame() {
        if (start_line(frame_magic.size() + 1) == 0) {
            return false;
        }
        // Pixels in place of a FRAME line may have no newline to wait for.
        if (frame_magic.starts_with(line_.substr(0, frame_magic.size()))) {
            finish_line("FRAME line");
        } else if (frame_number_ == 2 && header_.format.width % 8 != 0) {
            fail(GPUBUF_ERROR_INVALID, "found ", excerpt(line_),
                 " where FRAME should be; the file is damaged, or its rows are padded, as "
                 "GStreamer's are unless the width is a multiple of 8");
        }
        const std::string_view tag = parse_frame_line(line_);

        RingSlot slot = ring_.acquire();
        const size_t picture_size = slot.size() - frame_tag_size;
        const size_t size = header_.luma_size + header_.short_chroma_size;
        size_t count = read_bands(slot, picture_size);
        if (count == picture_size) {
            count += input_.skip(size - count);
        }
        if (count < size) {
            fail(GPUBUF_ERROR_INVALID, "cut off after ", count, " of its ", size, " bytes");
        }
        if (header_.short_chroma_size != header_.chroma_size) {
            finish_chroma();
        }
        tag.copy(&slot.host<char>()[picture_size], frame_tag_size);
        slot.publish({.bytes_used = picture_size + tag.size()});
        return true;
    }

    // What follows the first frame's short chroma tells whether the stream has more of it.
    void finish_chroma() {
        size_t missing = header_.chroma_size - header_.short_chroma_size;
        if (frame_number_ == 1) {
            ahead_.resize(std::min(missing, frame_magic.size()));
            ahead_.resize(input_.read(std::as_writable_bytes(std::span{ahead_})));
            if (frame_magic.starts_with(ahead_)) {
                header_.chroma_size = header_.short_chroma_size;
                return;
            }
            missing -= std::exchange(ahead_, {}).size();
        }
        if (input_.skip(missing) < missing) {
            fail(GPUBUF_ERROR_INVALID, "cut off inside its chroma");
        }
    }

    size_t read_pixels(std::span<std::byte> pixels) {
        const size_t count = input_.read(pixels);
        if (header_.widened_bits != 0) {
            widen_to_16_bits(pixels.first(count), header_.widened_bits);
        }
        return count;
    }

    size_t read_bands(RingSlot &slot, size_t size) {
        if (band_rows_ == 0) {
            return read_pixels(slot.host().first(size));
        }
        slot.begin();
        const uint64_t band_size = uint64_t{band_rows_} * header_.format.planes[0].pitch;
        for (size_t count = 0; count < size;) {
            const auto band = slot.host().subspan(
                count, static_cast<size_t>(std::min<uint64_t>(band_size, size - count)));
            if (const size_t got = read_pixels(band); got < band.size()) {
                return count + got;
            }
            slot.advance(count += band.size());
        }
        return size;
    }

    // Reads the bytes that even the shortest line has, and so never runs into the pixels.
    size_t start_line(size_t shortest) {
        line_ = std::exchange(ahead_, {});
        const size_t known = line_.size();
        line_.resize(shortest);
        line_.resize(known + input_.read(std::as_writable_bytes(std::span{line_}).subspan(known)));
        return line_.size();
    }

    void finish_line(std::string_view what) {
        while (!line_.ends_with('\n')) {
            if (line_.size() >= max_line) {
                fail(GPUBUF_ERROR_INVALID, "the ", what, " is longer than ", max_line, " bytes");
            }
            std::byte next{};
            if (input_.read({&next, 1}) == 0) {
                fail(GPUBUF_ERROR_INVALID, "cut off inside the ", what);
            }
            line_ += static_cast<char>(next);
        }
        line_.pop_back();
    }

    Input input_;
    std::string line_;
    std::string ahead_; // the start of the next line, if it has been read
    Header header_;
    const uint32_t band_rows_;
    Ring ring_;
    uint64_t frame_number_ = 0;
};

} // namespace
} // namespace y4m

std::unique_ptr<Source> open_y4m(const Request &request) {
    return std::make_unique<y4m::File>(request);
}

} // namespace gpubuf::sources
