// SPDX-License-Identifier: MIT
#include "y4m/header.hpp"

#include <map>

namespace gpubuf::sources::y4m {
namespace {

// In the order of gpubuf::Encoding. YUV4MPEG2 has no tag for this, so it is an extension.
constexpr std::array<std::string_view, 5> matrix_names{"", "BT601", "BT709", "BT2020", "SMPTE240M"};

// By letter, or for an extension by its name.
using Tags = std::map<std::string_view, std::string_view>;

// Removes the first word from `line` and returns it; empty only when none is left.
std::string_view take_word(std::string_view &line) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const auto word = line.substr(0, line.find(' '));
    line.remove_prefix(word.size());
    return word;
}

// The format lets writers add tags, and repeat X.
Tags parse_tags(std::string_view line) {
    Tags tags;
    for (auto word = take_word(line); !word.empty(); word = take_word(line)) {
        if (const size_t sign = word.find('='); word.front() == 'X' && sign != word.npos) {
            tags[word.substr(0, sign)] = word.substr(sign + 1);
        } else if (word.find_first_of("WHFAIC") == 0 &&
                   !tags.emplace(word.substr(0, 1), word.substr(1)).second) {
            fail(GPUBUF_ERROR_INVALID, "the header has more than one ", word.substr(0, 1), " tag");
        }
    }
    return tags;
}

uint32_t parse_side(const Tags &tags, const char *letter, const char *what) {
    if (!tags.contains(letter)) {
        fail(GPUBUF_ERROR_INVALID, "the header gives no ", what, " (", letter, ")");
    }
    const auto side = parse_number(tags.at(letter), 1, max_side);
    if (!side) {
        fail(GPUBUF_ERROR_INVALID, "the ", what, " is ", excerpt(tags.at(letter)),
             "; it must be a number from 1 to ", max_side);
    }
    return *side;
}

// Zeros are allowed: 0:0 is how the format says "unknown".
Fraction parse_ratio(std::string_view text, const char *what) {
    const size_t colon = text.find(':');
    const auto numerator = parse_number(text.substr(0, colon), 0, UINT32_MAX);
    const auto denominator =
        parse_number(colon != text.npos ? text.substr(colon + 1) : "", 0, UINT32_MAX);
    if (!numerator || !denominator) {
        fail(GPUBUF_ERROR_INVALID, "the ", what, " is ", excerpt(text),
             "; it must be two whole numbers, as in 30:1");
    }
    return {*numerator, *denominator};
}

// A deep format's name ends in its depth, as in mono12 and 420p10. V4L2 has no planar formats for
// those, and a depth of grey that has no code of its own is widened to Y16.
Header lay_out(uint32_t width, uint32_t height, std::string_view sampling, bool luma_only) {
    std::string name{sampling};
    std::ranges::transform(name, name.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? char(c - 'A' + 'a') : c; });
    const uint32_t depth = parse_number(name.size() > 4 ? name.substr(4) : "", 9, 16).value_or(0);
    if (depth != 0) {
        name.resize(name[3] == 'p' ? 3 : 4);
    }
    const PixelFormat *pixels = find_pixel_format(&PixelFormat::y4m, name);
    if (pixels == nullptr || pixels->bits != 8) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the pixel format ", excerpt(sampling),
             " is not supported, only mono, 4:1:1, 4:2:0, 4:2:2 and 4:4:4 of 8 to 16 bits; convert "
             "it with ffmpeg's -pix_fmt yuv420p");
    }
    const std::string deep_name = depth != 0 ? concat("mono", depth) : "mono";
    const PixelFormat *given =
        depth != 0 || luma_only ? find_pixel_format(&PixelFormat::y4m, deep_name) : pixels;

    const auto steps = [](size_t count, int shift) { return (count + (1U << shift) - 1) >> shift; };
    const size_t size = depth != 0 ? 2 : 1;
    const size_t planes = name == "mono" ? 0 : name == "444alpha" ? 3 : 2;
    const size_t rows = planes * steps(height, pixels->y_shift);
    Header header{make_format(given != nullptr ? given->fourcc : fourcc("Y16 "), width, height),
                  width * size * height, rows * steps(width, pixels->x_shift) * size,
                  rows * steps(width * size, pixels->x_shift)};
    header.widened_bits = given == nullptr ? static_cast<int>(depth) : 0;
    (depth != 0 ? " C" + deep_name + (given == nullptr ? " XWIDENED" : "") : "")
        .copy(header.format.metadata, sizeof header.format.metadata - 1);
    return header;
}

// Whatever changed this line ending has changed the pixels too, so it cannot just be accepted.
void refuse_carriage_return(std::string_view line) {
    if (line.ends_with('\r')) {
        fail(GPUBUF_ERROR_INVALID,
             "the line ends in CR LF; was the video written or copied as text?");
    }
}

} // namespace

std::string excerpt(std::string_view text) {
    std::string ascii;
    for (const char letter : quote(text, 32)) {
        ascii += uint8_t(letter) < 0x80 ? std::string{letter}
                                        : "\\" + hex_text(uint8_t(letter)).substr(1);
    }
    return ascii;
}

void check_magic(std::string_view start) {
    if (!stream_magic.starts_with(start.substr(0, stream_magic.size()))) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "not a YUV4MPEG2 stream: it starts with ", excerpt(start),
             "; convert it with ffmpeg -i FILE -pix_fmt yuv420p -f yuv4mpegpipe -, or ",
             see_compressed_sources);
    }
}

Header parse_header(std::string_view line, bool luma_only, int encoding) {
    check_magic(line);
    refuse_carriage_return(line);
    take_word(line);
    Tags tags = parse_tags(line);
    const uint32_t width = parse_side(tags, "W", "width");
    const uint32_t height = parse_side(tags, "H", "height");
    tags.emplace("XYSCSS", "420jpeg"); // mjpegtools' tag from before there was a C
    tags.emplace("C", tags["XYSCSS"]);
    Header header = lay_out(width, height, tags["C"], luma_only);

    Format &format = header.format;
    std::string kept = concat(stream_magic, "W", width, " H", height);
    if (tags.contains("F")) {
        const Fraction rate = parse_ratio(tags["F"], "frame rate");
        format.frame_rate = rate.numerator != 0 && rate.denominator != 0 ? rate : Fraction{};
        kept += concat(" F", rate.numerator, ":", rate.denominator);
    }
    if (tags.contains("I")) {
        const size_t kind =
            tags["I"].size() == 1 ? std::string_view{"?ptbm"}.find(tags["I"]) : line.npos;
        if (kind == line.npos) {
            fail(GPUBUF_ERROR_INVALID, "the interlacing is ", excerpt(tags["I"]),
                 "; it must be p, t, b, m or ?");
        }
        format.video.field_order = static_cast<int>(kind % 4); // in the order of gpubuf_field_order
        kept += concat(" I", tags["I"]);
    }
    if (tags.contains("A")) {
        const Fraction aspect = parse_ratio(tags["A"], "pixel aspect");
        kept += concat(" A", aspect.numerator, ":", aspect.denominator);
    }
    kept += format.metadata;
    if (const auto range = tags["XCOLORRANGE"]; range == "FULL" || range == "LIMITED") {
        format.video.range = range == "FULL" ? GPUBUF_RANGE_FULL : GPUBUF_RANGE_LIMITED;
        kept += concat(" XCOLORRANGE=", range);
    }
    const auto *name = encoding != GPUBUF_ENCODING_UNKNOWN
                           ? &matrix_names.at(encoding)
                           : std::ranges::find(matrix_names, tags["XCOLORMATRIX"]);
    if (name != matrix_names.end() && !name->empty()) {
        format.video.encoding = static_cast<int>(name - matrix_names.begin());
        kept += concat(" XCOLORMATRIX=", *name);
    } else if (format.plane_count > 1) { // the metadata shows that it is a guess
        format.video.encoding = usual_encoding(format);
    }
    kept.copy(format.metadata, sizeof format.metadata - 1);
    format.frame_size += frame_tag_size;
    return header;
}

std::string_view parse_frame_line(std::string_view line) {
    if (line.starts_with(stream_magic.substr(0, frame_magic.size() + 1))) {
        fail(GPUBUF_ERROR_INVALID,
             "a second stream header starts here; join videos with ffmpeg, not cat");
    }
    auto tags = line;
    if (line.starts_with(frame_magic)) {
        refuse_carriage_return(line);
    }
    if (!line.starts_with(frame_magic) || take_word(tags) != frame_magic) {
        fail(GPUBUF_ERROR_INVALID, "found ", excerpt(line),
             " where FRAME should be; the file is damaged, or its frames are not the size that its "
             "header gives");
    }
    std::string_view interlacing;
    for (auto word = take_word(tags); !word.empty(); word = take_word(tags)) {
        if (word.front() == 'I' && word.size() == 1 + frame_tag_size &&
            std::ranges::all_of(word, [](char letter) { return letter > ' ' && letter <= '~'; })) {
            interlacing = word.substr(1);
        }
    }
    return interlacing;
}

} // namespace gpubuf::sources::y4m
