// SPDX-License-Identifier: MIT
// Any bytes as YUV4MPEG2, from a file or a pipe. Each frame must be the bytes that follow its line,
// and the grabber must be able to read what it would write.
#include "fuzz.hpp"

#include "grab/ring_format.hpp"
#include "grab/source.hpp"
#include "grab/y4m_header.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace {

using namespace grab;

constexpr size_t pipe_capacity = 4096; // the least that Linux gives

Input input_of(std::string_view bytes, bool piped) {
    int ends[2] = {-1, -1};
    if (piped) {
        REQUIRE(pipe(ends) == 0);
    } else {
        ends[0] = memfd_create("video", 0);
        ends[1] = dup(ends[0]);
    }
    const posix::Fd reading{ends[0]};
    const posix::Fd writing{ends[1]};
    REQUIRE(write(writing.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    return Input{"/proc/self/fd/" + std::to_string(reading.get())};
}

// A frame that is longer than the whole input gets address space alone.
std::span<std::byte> room_for(size_t size, size_t input_size, std::vector<std::byte> &heap) {
    constexpr size_t largest = size_t{3} * max_side * max_side;
    static void *const vast = mmap(nullptr, largest, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(vast != MAP_FAILED && size <= largest);
    if (size > input_size) {
        return {static_cast<std::byte *>(vast), size};
    }
    heap.resize(size);
    return heap;
}

std::string_view take_line(std::string_view &rest) {
    const size_t end = rest.find('\n');
    REQUIRE(end < y4m::max_line);
    const auto line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    return line;
}

// Returns the size of a whole frame.
size_t check_format(const Source &source) {
    const Format &format = source.format();
    REQUIRE(format.width >= 1 && format.width <= max_side);
    REQUIRE(format.height >= 1 && format.height <= max_side);

    const std::string written = y4m::luma_header(format);
    std::string_view rest = written;
    const y4m::Header again = y4m::parse_header(take_line(rest));
    REQUIRE(rest.empty() && (again.chroma_size == 0 || format.bits == 14) &&
            y4m::luma_header(again.format) == written);

    const gpubuf::Format ring = to_ring_format(format, source.fourcc());
    REQUIRE(y4m::luma_header(from_ring_format(ring, true)) == written);
    return picture_size(ring);
}

void read_all(std::string_view bytes, bool piped, bool luma_only) {
    const auto source = make_y4m_source(input_of(bytes, piped));
    const size_t frame_size = check_format(*source);
    std::vector<std::byte> heap;
    const auto pixels =
        room_for(luma_only ? source->format().luma_size() : frame_size, bytes.size(), heap);

    const y4m::Header header = y4m::parse_header(take_line(bytes));
    const size_t least = header.format.luma_size() + header.short_chroma_size;
    std::optional<size_t> stored_size;
    while (const auto info = source->read(pixels, {pixels.size() / 3 + 1, [](size_t) {}})) {
        REQUIRE(take_line(bytes).starts_with("FRAME") && bytes.size() >= least);
        REQUIRE(bytes.starts_with({reinterpret_cast<char *>(pixels.data()), pixels.size()}));
        if (!stored_size) {
            const size_t more = header.chroma_size - header.short_chroma_size;
            const auto next = bytes.substr(least, std::min(more, y4m::frame_magic.size()));
            stored_size = y4m::frame_magic.starts_with(next) ? least : least + more;
        }
        REQUIRE(bytes.size() >= *stored_size && *stored_size >= frame_size);
        bytes.remove_prefix(*stored_size);

        const std::string written = y4m::frame_line(*info);
        std::string_view rest = written;
        REQUIRE(fuzz::is_printable(info->interlace));
        REQUIRE(y4m::parse_frame_line(take_line(rest)).interlace == info->interlace);
    }
    REQUIRE(bytes.empty());
}

} // namespace

FUZZER(read_a_video) {
    const int fds = fuzz::open_fds();
    const size_t way = std::hash<std::string_view>{}(bytes) % 16;
    try {
        read_all(bytes, way < 2 && bytes.size() <= pipe_capacity, way % 2 == 0);
    } catch (const std::runtime_error &error) {
        const std::string_view message = error.what();
        REQUIRE(message.starts_with("\"/proc/self/fd/") && message.size() < 512);
        REQUIRE(fuzz::has_whole_characters(message));
        fuzz::require_cause(message, {"empty", "not a YUV4MPEG2 stream", "cut off", "longer than",
                                      "CR LF", "it must be", "is not supported", "more than one",
                                      "gives no", "where FRAME should be", "a second stream"});
    }
    REQUIRE(fuzz::open_fds() == fds);
}
