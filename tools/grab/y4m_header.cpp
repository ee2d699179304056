// SPDX-License-Identifier: MIT
#include "y4m_header.hpp"

#include "text.hpp"

#include <gpubuf/gpubuf.hpp>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>

namespace grab::y4m {
namespace {

struct Sampling {
    std::string_view name;
    size_t planes;
    size_t step_x;
    size_t step_y;
    uint32_t fourcc;
};

// The 4:2:0 kinds differ only in where the chroma sits, which V4L2's codes do not tell.
constexpr std::array<Sampling, 9> samplings{{
    {"420jpeg", 2, 2, 2, gpubuf::fourcc("YU12")},
    {"420mpeg2", 2, 2, 2, gpubuf::fourcc("YU12")},
    {"420paldv", 2, 2, 2, gpubuf::fourcc("YU12")},
    {"420", 2, 2, 2, gpubuf::fourcc("YU12")},
    {"411", 2, 4, 1, gpubuf::fourcc("411P")},
    {"444alpha", 3, 1, 1, gpubuf::fourcc("YM24")},
    {"422", 2, 2, 1, gpubuf::fourcc("422P")},
    {"444", 2, 1, 1, gpubuf::fourcc("YM24")},
    {"mono", 0, 1, 1, gpubuf::fourcc("GREY")},
}};

// In the order of gpubuf::Encoding. YUV4MPEG2 has no tag for this, so it is an extension.
constexpr std::string_view matrix_tag = "XCOLORMATRIX=";
constexpr std::array<std::string_view, 5> matrix_names{"", "BT601", "BT709", "BT2020", "SMPTE240M"};

std::string excerpt(std::string_view text) {
    constexpr size_t limit = 32;
    return quote(text.substr(0, limit)) + (text.size() > limit ? "..." : "");
}

// Removes the first word from `line` and returns it; empty only when none is left.
std::string_view take_word(std::string_view &line) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const auto word = line.substr(0, line.find(' '));
    line.remove_prefix(word.size());
    return word;
}

int parse_side(std::string_view what, std::string_view text) {
    const auto side = parse_number(text, 1, max_side);
    if (!side) {
        fail<Malformed>("the {} is {}; it must be a number from 1 to {}", what, excerpt(text),
                        max_side);
    }
    return static_cast<int>(*side);
}

// Zeros are allowed: 0:0 is how the format says "unknown".
Ratio parse_ratio(std::string_view what, std::string_view text) {
    constexpr auto limit = std::numeric_limits<uint32_t>::max();
    if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
        const auto numerator = parse_number(text.substr(0, colon), 0, limit);
        const auto denominator = parse_number(text.substr(colon + 1), 0, limit);
        if (numerator && denominator) {
            return {static_cast<uint32_t>(*numerator), static_cast<uint32_t>(*denominator)};
        }
    }
    fail<Malformed>("the {} is {}; it must be two whole numbers, as in 30:1", what, excerpt(text));
}

char parse_interlace(std::string_view text) {
    if (text.size() != 1 || text.find_first_of("ptbm?") != 0) {
        fail<Malformed>("the interlacing is {}; it must be p, t, b, m or ?", excerpt(text));
    }
    return text.front();
}

// A deep format's name ends in its depth, as in mono12 and 420p10.
Header with_sampling(Format format, std::string_view whole_name) {
    const auto same_letter = [](unsigned char a, unsigned char b) { return std::tolower(a) == b; };
    const auto steps = [](size_t side, size_t step) { return (side + step - 1) / step; };
    std::string_view name = whole_name;
    if (const size_t end = name.find_last_not_of("0123456789") + 1; end == 4) {
        if (const auto bits = parse_number(name.substr(end), 9, 16)) {
            format.bits = static_cast<int>(*bits);
            name = name.substr(0, std::tolower(static_cast<unsigned char>(name[3])) == 'p' ? 3 : 4);
        }
    }
    for (const auto &sampling : samplings) {
        if (std::ranges::equal(name, sampling.name, same_letter)) {
            const size_t rows = sampling.planes * steps(format.height, sampling.step_y);
            const size_t row = steps(format.width, sampling.step_x) * format.sample_size();
            return {.format = format,
                    .chroma_size = rows * row,
                    .short_chroma_size = rows * steps(format.row_size(), sampling.step_x),
                    .fourcc = format.bits == 8 ? sampling.fourcc : grey_fourcc(format.bits)};
        }
    }
    fail<Malformed>("the pixel format {} is not supported, only mono, 4:1:1, 4:2:0, 4:2:2 and "
                    "4:4:4 of 8 to 16 bits; convert it with ffmpeg's -pix_fmt yuv420p",
                    excerpt(whole_name));
}

// Whatever changed this line ending has changed the pixels too, so it cannot just be accepted.
void refuse_carriage_return(std::string_view line) {
    if (line.ends_with('\r')) {
        fail<Malformed>("the line ends in CR LF; was the video written or copied as text?");
    }
}

std::string header_line(const Format &format, std::string_view sampling_tag) {
    auto line = text::format("{}W{} H{}", stream_magic, format.width, format.height);
    if (const auto &rate = format.rate) {
        line += text::format(" F{}:{}", rate->numerator, rate->denominator);
    }
    if (format.interlace) {
        line += text::format(" I{}", *format.interlace);
    }
    if (const auto &aspect = format.pixel_aspect) {
        line += text::format(" A{}:{}", aspect->numerator, aspect->denominator);
    }
    line += sampling_tag;
    if (format.range != Range::unknown) {
        line += format.range == Range::full ? " XCOLORRANGE=FULL" : " XCOLORRANGE=LIMITED";
    }
    if (format.encoding != gpubuf::Encoding::unknown) {
        line += text::format(" {}{}", matrix_tag,
                             matrix_names.at(static_cast<size_t>(format.encoding)));
    }
    return line;
}

} // namespace

void check_magic(std::string_view start) {
    if (!stream_magic.starts_with(start.substr(0, stream_magic.size()))) {
        fail<Malformed>("not a YUV4MPEG2 stream: it starts with {}; convert it with "
                        "ffmpeg -i FILE -pix_fmt yuv420p -f yuv4mpegpipe -",
                        excerpt(start));
    }
}

Header parse_header(std::string_view line) {
    check_magic(line);
    refuse_carriage_return(line);
    take_word(line);

    Format format;
    std::optional<std::string_view> sampling;
    std::string_view default_sampling = "420jpeg";
    std::string seen;
    for (auto word = take_word(line); !word.empty(); word = take_word(line)) {
        const char tag = word.front();
        const auto value = word.substr(1);
        if (tag == 'W') {
            format.width = parse_side("width", value);
        } else if (tag == 'H') {
            format.height = parse_side("height", value);
        } else if (tag == 'F') {
            format.rate = parse_ratio("frame rate", value);
        } else if (tag == 'A') {
            format.pixel_aspect = parse_ratio("pixel aspect", value);
        } else if (tag == 'I') {
            format.interlace = parse_interlace(value);
        } else if (tag == 'C') {
            sampling = value;
        } else {
            if (word.starts_with("XYSCSS=")) { // mjpegtools' tag from before there was a C
                default_sampling = word.substr(word.find('=') + 1);
            } else if (word == "XCOLORRANGE=FULL") {
                format.range = Range::full;
            } else if (word == "XCOLORRANGE=LIMITED") {
                format.range = Range::limited;
            } else if (word.starts_with(matrix_tag)) {
                const auto *name = std::ranges::find(matrix_names, word.substr(matrix_tag.size()));
                format.encoding = static_cast<gpubuf::Encoding>(
                    name != matrix_names.end() ? name - matrix_names.begin() : 0);
            }
            continue; // the format lets writers add tags, and repeat X
        }
        if (seen.find(tag) != std::string::npos) {
            fail<Malformed>("the header has more than one {} tag", tag);
        }
        seen += tag;
    }
    if (format.width == 0 || format.height == 0) {
        fail<Malformed>("the header gives no {}", format.width == 0 ? "width (W)" : "height (H)");
    }
    return with_sampling(format, sampling.value_or(default_sampling));
}

FrameInfo parse_frame_line(std::string_view line) {
    if (line.starts_with(stream_magic.substr(0, frame_magic.size() + 1))) {
        fail<Malformed>("a second stream header starts here; join videos with ffmpeg, not cat");
    }
    auto tags = line;
    if (line.starts_with(frame_magic)) {
        refuse_carriage_return(line);
    }
    if (!line.starts_with(frame_magic) || take_word(tags) != frame_magic) {
        fail<Malformed>("found {} where FRAME should be; the file is damaged, or its frames are "
                        "not the size that its header gives",
                        excerpt(line));
    }
    FrameInfo info;
    for (auto word = take_word(tags); !word.empty(); word = take_word(tags)) {
        if (word.front() == 'I' && is_frame_interlacing(word.substr(1))) {
            info.interlace = word.substr(1);
        }
    }
    return info;
}

bool is_frame_interlacing(std::string_view text) {
    const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
    return text.size() == 3 && std::ranges::all_of(text, is_visible);
}

std::string header_for_ring(const Format &format) {
    return header_line(format, format.bits == 8 ? "" : text::format(" Cmono{}", format.bits));
}

// ffmpeg has no mono14, and would read it as 8 bits.
std::string luma_header(const Format &format) {
    return header_line(format, format.bits == 8    ? " Cmono"
                               : format.bits == 14 ? " C420p14"
                                                   : text::format(" Cmono{}", format.bits)) +
           '\n';
}

std::string neutral_chroma(const Format &format) {
    std::string chroma(format.bits == 14 ? with_sampling(format, "420p14").chroma_size : 0, '\0');
    for (size_t high = 1; high < chroma.size(); high += 2) {
        chroma[high] = 0x20;
    }
    return chroma;
}

std::string frame_line(const FrameInfo &info) {
    return text::format("{}{}{}\n", frame_magic, info.interlace.empty() ? "" : " I",
                        info.interlace);
}

} // namespace grab::y4m
