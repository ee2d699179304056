// SPDX-License-Identifier: MIT
#include "rtp/sdp.hpp"

#include <numeric>

namespace gpubuf::sources::rtp {
namespace {

using Words = std::vector<std::string_view>;

Words split(std::string_view text, std::string_view separators) {
    Words words;
    for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != text.npos;) {
        at += words.emplace_back(text.substr(at, text.find_first_of(separators, at) - at)).size();
    }
    return words;
}

bool starts(std::string_view text, std::string_view start) {
    return text.size() >= start.size() && strncasecmp(text.data(), start.data(), start.size()) == 0;
}

bool same(std::string_view a, std::string_view b) {
    return a.size() == b.size() && starts(a, b);
}

std::string_view word(const Words &words, size_t index) {
    return index < words.size() ? words[index] : "";
}

// "c=IN IP4 ..." has the name "c", and "a=rtpmap:96 ..." the name "rtpmap".
struct Line {
    std::string_view name;
    std::string_view value;
};

using Lines = std::vector<Line>;

Line line_of(std::string_view text, char separator) {
    const size_t at = std::min(text.find(separator), text.size());
    return {word(split(text.substr(0, at), " \t"), 0), text.substr(std::min(at + 1, text.size()))};
}

// The lines before the first m= line, and then each medium's. ffmpeg prints other text around them.
std::vector<Lines> sections_of(std::string_view text) {
    std::vector<Lines> sections(1);
    for (const std::string_view row : split(text, "\r\n")) {
        const Line line = line_of(row, '=');
        if (same(line.name, "m")) {
            sections.emplace_back();
        }
        sections.back().push_back(same(line.name, "a") ? line_of(line.value, ':') : line);
    }
    return sections;
}

// One medium. What it does not say itself, the lines before all media may.
class Medium {
public:
    Medium(const Lines &own, const Lines &common) : own_{own}, common_{common} {}

    /// Of each such line. With a payload type, of those that start with it.
    [[nodiscard]] Words values(std::string_view name, std::string_view type = "") const {
        Words found;
        for (const Lines *lines : {&own_, &common_}) {
            for (const Line &line : found.empty() ? std::span{*lines} : std::span<const Line>{}) {
                const size_t start =
                    std::min(line.value.find_first_not_of(" \t"), line.value.size());
                const auto first =
                    line.value.substr(start, line.value.find_first_of(" \t", start) - start);
                if (same(line.name, name) && (type.empty() || first == type)) {
                    found.push_back(line.value.substr(start + type.size()));
                }
            }
        }
        return found;
    }

    [[nodiscard]] Words words(std::string_view name, std::string_view type = "") const {
        return split(word(values(name, type), 0), " \t/");
    }

private:
    const Lines &own_;
    const Lines &common_;
};

uint32_t number(std::string_view text, const char *name, uint32_t low, uint32_t high) {
    const auto value = parse_number(text, low, high);
    if (!value) {
        fail(GPUBUF_ERROR_INVALID, "its ", name, " is ", text.empty() ? "missing" : quote(text, 40),
             "; it must be from ", low, " to ", high);
    }
    return *value;
}

Address address_in(std::string_view text) {
    const auto address = Address::parse(std::string{text});
    if (!address) {
        fail(GPUBUF_ERROR_INVALID, "its address ", quote(text, 60),
             " is not an IPv4 or IPv6 address in numbers");
    }
    return *address;
}

// Each line is: incl or excl, IN, IP4 or IP6, the stream's address or *, and the senders.
SenderFilter filter_of(const Medium &medium, const Address &address) {
    SenderFilter filter;
    for (const std::string_view line : medium.values("source-filter")) {
        const Words words = split(line, " \t");
        const bool includes = same(word(words, 0), "incl");
        if (words.size() < 5 || (!includes && !same(words[0], "excl"))) {
            fail(GPUBUF_ERROR_INVALID, "its source-filter ", quote(line, 80), " is malformed");
        }
        if (same(words[2], address.family == AF_INET ? "IP6" : "IP4") ||
            (words[3] != "*" && address_in(word(split(words[3], "/"), 0)) != address)) {
            continue;
        }
        if (!filter.addresses.empty() && includes != filter.includes) {
            fail(GPUBUF_ERROR_INVALID, "its source-filter both includes and excludes senders");
        }
        filter.includes = includes;
        for (const std::string_view text : std::span{words}.subspan(4)) {
            if (const Address sender = address_in(text);
                std::ranges::count(filter.addresses, sender) == 0) {
                filter.addresses.push_back(sender);
            }
        }
    }
    return filter;
}

// Of the fmtp lines, as in "width=1920; interlace".
class Parameters {
public:
    explicit Parameters(const Words &lines) {
        for (const std::string_view line : lines) {
            for (const std::string_view one : split(line, ";")) {
                all_.push_back(line_of(one, '='));
            }
        }
    }

    [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const {
        const auto found =
            std::ranges::find_if(all_, [&](const Line &one) { return same(one.name, name); });
        return found != all_.end() ? std::optional{found->value} : std::nullopt;
    }

    std::string_view operator[](std::string_view name) const {
        return word(split(find(name).value_or(""), " \t\""), 0);
    }

    [[nodiscard]] bool is_on(std::string_view name) const {
        return find(name) && (*this)[name] != "0" && !same((*this)[name], "false");
    }

private:
    Lines all_;
};

uint32_t fourcc_for(const Parameters &parameters) {
    const std::string_view sampling = parameters["sampling"];
    const std::string_view depth = parameters.find("depth") ? parameters["depth"] : "8";
    constexpr std::array<std::array<const char *, 3>, 4> known{{{"YCbCr-4:2:2", "8", "UYVY"},
                                                                {"YCbCr-4:2:2", "10", "UYVP"},
                                                                {"RGB", "8", "RGB3"},
                                                                {"BGR", "8", "BGR3"}}};
    for (const auto &[its_sampling, its_depth, code] : known) {
        if (same(sampling, its_sampling) && depth == its_depth) {
            return parse_fourcc(code);
        }
    }
    if (sampling.empty()) {
        fail(GPUBUF_ERROR_INVALID, "its sampling is missing; an fmtp line must give it");
    }
    fail(GPUBUF_ERROR_UNSUPPORTED, "the sampling ", quote(sampling, 40), " of depth ",
         quote(depth, 10),
         " is not supported, only YCbCr-4:2:2 of 8 or 10 bits, and RGB or BGR of 8");
}

// RFC 4175 writes both BT709-2 and BT.709-2, and ST 2110-20 writes BT709.
int encoding_for(std::string name, const Format &format) {
    std::erase(name, '.');
    return starts(name, "BT601")                            ? GPUBUF_ENCODING_BT601
           : starts(name, "BT709")                          ? GPUBUF_ENCODING_BT709
           : starts(name, "BT2020") || same(name, "BT2100") ? GPUBUF_ENCODING_BT2020
           : same(name, "SMPTE240M")                        ? GPUBUF_ENCODING_SMPTE240M
                                                            : usual_encoding(format);
}

// As 30000/1001 or 29.97. Nothing depends on it, so one that cannot be read is unknown.
Fraction rate_in(std::string_view text) {
    const Words parts = split(text, " \t/.\"");
    const bool is_decimal = text.find('.') != text.npos;
    const std::string after{word(parts, 1).substr(0, is_decimal ? 6 : text.npos)};
    const auto frames =
        parse_number(concat(word(parts, 0), is_decimal ? after : ""), 1, UINT32_MAX);
    const auto seconds = parse_number(
        is_decimal || after.empty() ? "1" + std::string(after.size(), '0') : after, 1, UINT32_MAX);
    const uint32_t common = std::gcd(frames.value_or(1), seconds.value_or(1));
    return frames && seconds ? Fraction{*frames / common, *seconds / common} : Fraction{};
}

Format format_for(const Medium &medium, std::string_view type) {
    const Parameters parameters{medium.values("fmtp", type)};
    const uint32_t code = fourcc_for(parameters);
    const bool is_yuv = find_pixel_format(code)->model == GPUBUF_MODEL_YUV;
    const bool is_interlaced = parameters.is_on("interlace") || parameters.is_on("segmented");
    Format format =
        make_format(code, number(parameters["width"], "width", 1, max_side),
                    number(parameters["height"], "height", is_interlaced ? 2 : 1, max_side));
    if (is_yuv && format.width % 2 != 0) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "YCbCr-4:2:2 with an odd width is not supported");
    }
    format.frame_rate =
        rate_in(parameters.find("exactframerate").value_or(word(medium.values("framerate"), 0)));

    // RGB is narrow unless ST 2110-20 is told otherwise, and full from ffmpeg and GStreamer.
    const std::string_view range = parameters["RANGE"];
    const bool is_full = range.empty() ? !is_yuv && !parameters.find("SSN") : starts(range, "FULL");
    format.video = {is_yuv ? encoding_for(std::string{parameters["colorimetry"]}, format) : 0,
                    is_full ? GPUBUF_RANGE_FULL : GPUBUF_RANGE_LIMITED,
                    is_interlaced ? GPUBUF_FIELDS_SEQUENTIAL_TOP_FIRST : GPUBUF_FIELDS_PROGRESSIVE};
    return format;
}

// The m= line is: video, the port and maybe /COUNT, the protocol, and the payload types.
Description describe(const Medium &medium, const Words &m_line, std::string_view type) {
    if (!same(m_line[2], "RTP/AVP") && !same(m_line[2], "RTP/AVPF")) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the protocol ", quote(m_line[2], 40),
             " is not supported, only RTP/AVP");
    }
    const std::string_view address = word(medium.words("c"), 2);
    if (address.empty()) {
        fail(GPUBUF_ERROR_INVALID, "its address is missing; a c= line must give it");
    }
    return {address_in(address),
            static_cast<uint16_t>(number(word(split(m_line[1], "/"), 0), "port", 1, UINT16_MAX)),
            filter_of(medium, address_in(address)),
            static_cast<uint8_t>(number(type, "payload type", 0, 127)),
            number(word(medium.words("rtpmap", type), 1), "clock rate", 1, 100'000'000),
            format_for(medium, type)};
}

} // namespace

Description parse_sdp(std::string_view text) {
    if (text.size() > longest_sdp) {
        fail(GPUBUF_ERROR_INVALID, "it is longer than an SDP file's ", longest_sdp, " bytes");
    }
    const std::vector<Lines> sections = sections_of(text);
    constexpr size_t most_media = 256;
    if (sections.size() > most_media + 1) {
        fail(GPUBUF_ERROR_INVALID, "it has more than ", most_media, " media");
    }
    std::string_view other;
    for (const Lines &lines : std::span{sections}.subspan(1)) {
        const Medium medium{lines, sections[0]};
        const Words m_line = split(lines[0].value, " \t");
        const bool is_video = same(word(m_line, 0), "video") && word(m_line, 1) != "0";
        for (size_t i = 3; is_video && i < std::min<size_t>(m_line.size(), 3 + 128); ++i) {
            const std::string_view encoding = word(medium.words("rtpmap", m_line[i]), 0);
            if (same(encoding, "raw")) {
                return describe(medium, m_line, m_line[i]);
            }
            other = other.empty() ? encoding : other;
        }
    }
    if (other.empty()) {
        fail(GPUBUF_ERROR_INVALID, "it describes no video; it needs an m=video line, and an rtpmap "
                                   "of raw/90000");
    }
    fail(GPUBUF_ERROR_UNSUPPORTED, "its video is ", quote(other, 40), ", and not raw; ",
         see_compressed_sources);
}

} // namespace gpubuf::sources::rtp
