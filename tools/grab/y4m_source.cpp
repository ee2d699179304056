// SPDX-License-Identifier: MIT
// Frames from a YUV4MPEG2 stream.
#include "common/stop.hpp"
#include "source.hpp"
#include "text.hpp"
#include "y4m_header.hpp"

#include <utility>

namespace grab {
namespace {

using y4m::Malformed;

class Y4mSource final : public Source {
public:
    explicit Y4mSource(Input input) : input_{std::move(input)} {
        try {
            read_header();
        } catch (const Malformed &error) {
            fail("{}: {}", input_.name(), error.what());
        }
    }

    [[nodiscard]] const Format &format() const noexcept override { return header_.format; }
    [[nodiscard]] uint32_t fourcc() const noexcept override { return header_.fourcc; }

    std::optional<FrameInfo> read(std::span<std::byte> pixels, const Bands &bands) override {
        ++frame_number_;
        try {
            return read_frame(pixels, bands);
        } catch (const Malformed &error) {
            if (stop::requested()) {
                return std::nullopt; // the frame is short because we stopped reading it
            }
            fail("{}: frame {}: {}", input_.name(), frame_number_, error.what());
        }
    }

private:
    void read_header() {
        if (start_line(y4m::stream_magic.size()) == 0) {
            fail<Malformed>("empty, with no YUV4MPEG2 header");
        }
        y4m::check_magic(line_);
        finish_line("header");
        header_ = y4m::parse_header(line_);
    }

    std::optional<FrameInfo> read_frame(std::span<std::byte> pixels, const Bands &bands) {
        if (start_line(y4m::frame_magic.size() + 1) == 0) {
            return std::nullopt;
        }
        // Pixels in place of a FRAME line may have no newline to wait for.
        if (y4m::frame_magic.starts_with(line_.substr(0, y4m::frame_magic.size()))) {
            finish_line("FRAME line");
        } else if (frame_number_ == 2 && format().width % 8 != 0) {
            fail<Malformed>("found {} where FRAME should be; the file is damaged, or its rows are "
                            "padded, as GStreamer's are unless the width is a multiple of 8",
                            quote(line_));
        }
        auto info = y4m::parse_frame_line(line_);

        const size_t size = format().luma_size() + header_.short_chroma_size;
        size_t count = read_bands(pixels, bands);
        if (count == pixels.size()) {
            count += input_.skip(size - count);
        }
        if (count < size) {
            fail<Malformed>("cut off after {} of its {} bytes", count, size);
        }
        if (header_.short_chroma_size != header_.chroma_size) {
            finish_chroma();
        }
        return info;
    }

    // What follows the first frame's short chroma tells whether the stream has more of it.
    void finish_chroma() {
        size_t missing = header_.chroma_size - header_.short_chroma_size;
        if (frame_number_ == 1) {
            ahead_.resize(std::min(missing, y4m::frame_magic.size()));
            ahead_.resize(input_.read(std::as_writable_bytes(std::span{ahead_})));
            if (y4m::frame_magic.starts_with(ahead_)) {
                header_.chroma_size = header_.short_chroma_size;
                return;
            }
            missing -= std::exchange(ahead_, {}).size();
        }
        if (input_.skip(missing) < missing) {
            fail<Malformed>("cut off inside its chroma");
        }
    }

    size_t read_bands(std::span<std::byte> pixels, const Bands &bands) {
        bands.done(0);
        for (size_t count = 0; count < pixels.size();) {
            const auto band = pixels.subspan(count, std::min(bands.size, pixels.size() - count));
            if (const size_t got = input_.read(band); got < band.size()) {
                return count + got;
            }
            bands.done(count += band.size());
        }
        return pixels.size();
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
            if (line_.size() >= y4m::max_line) {
                fail<Malformed>("the {} is longer than {} bytes", what, y4m::max_line);
            }
            std::byte next{};
            if (input_.read({&next, 1}) == 0) {
                fail<Malformed>("cut off inside the {}", what);
            }
            line_ += static_cast<char>(next);
        }
        line_.pop_back();
    }

    Input input_;
    y4m::Header header_;
    std::string line_;
    std::string ahead_; // the start of the next line, if it has been read
    uint64_t frame_number_ = 0;
};

} // namespace

std::unique_ptr<Source> make_y4m_source(Input input) {
    return std::make_unique<Y4mSource>(std::move(input));
}

} // namespace grab
