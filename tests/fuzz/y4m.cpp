// SPDX-License-Identifier: MIT
// Any bytes as YUV4MPEG2, from a file or a pipe. Each frame must be the bytes that follow a FRAME
// line, and the format's metadata must be a header that gives the same pictures.
#include "fuzz.hpp"

#include "base/fd.hpp"

#include <gpubuf/gpubuf.hpp>

#include <sys/mman.h>

namespace {

constexpr size_t pipe_capacity = 4096; // the least that Linux gives

gpubuf::Camera open_bytes(std::string_view bytes, bool piped, gpubuf::CameraOptions options) {
    int ends[2] = {-1, -1};
    if (piped) {
        REQUIRE(pipe(ends) == 0);
    } else {
        ends[0] = memfd_create("video", 0);
        ends[1] = dup(ends[0]);
    }
    const gpubuf::impl::Fd reading{ends[0]};
    // Closed at once, since the camera waits for the rest of a header while a pipe has a writer.
    REQUIRE(write(gpubuf::impl::Fd{ends[1]}.get(), bytes.data(), bytes.size()) ==
            std::ssize(bytes));
    options.slots = 2;
    options.memory.backend = gpubuf::Backend::pages;
    return gpubuf::Camera{"/proc/self/fd/" + std::to_string(reading.get()), options};
}

void read_all(std::string_view bytes, size_t way) {
    const gpubuf::Camera camera = open_bytes(
        bytes, way < 2 && bytes.size() <= pipe_capacity,
        {.fourcc = way % 2 == 0 ? gpubuf::fourcc("GREY") : 0, .band_rows = uint32_t(way % 3)});
    const gpubuf::Format &format = camera.format();
    REQUIRE(format.width <= 16384 && format.height <= 16384 && fuzz::is_printable(format.metadata));
    const gpubuf::Format again =
        open_bytes(std::string{format.metadata} + '\n', false, {.fourcc = gpubuf::fourcc("GREY")})
            .format();
    REQUIRE(std::string_view{again.metadata} == format.metadata &&
            again.planes[0].pitch == format.planes[0].pitch);

    const size_t size = format.frame_size - 3;
    bytes.remove_prefix(bytes.find('\n') + 1);
    for (gpubuf::Reader reader = camera.reader(); const auto frame = reader.next();) {
        const std::string_view used{frame->bytes<char>().data(), frame->bytes_used()};
        REQUIRE(!frame->damaged() && fuzz::is_printable(used.substr(size)));
        // Chroma that is not read comes before the line, and could itself look like one.
        const size_t at = bytes.find('\n' + std::string{used.substr(0, size)}, 5);
        REQUIRE(at != bytes.npos && bytes.substr(0, at).find("FRAME") != bytes.npos);
        bytes.remove_prefix(at + 1 + size);
    }
}

} // namespace

FUZZER(read_a_video) {
    setenv("GPUBUF_PROCESS_MAX_SIZE", "1M", 0); // a header can ask for gigabytes
    const int fds = fuzz::open_fds();
    try {
        read_all(bytes, std::hash<std::string_view>{}(bytes) % 16);
    } catch (const gpubuf::Error &error) {
        const std::string_view message = error.what();
        REQUIRE(message.find("\"/proc/self/fd/") != message.npos && message.size() < 512);
        REQUIRE(fuzz::has_whole_characters(message));
        fuzz::require_cause(message,
                            {"empty", "not a YUV4MPEG2 stream", "cut off", "longer than", "CR LF",
                             "it must be", "is not supported", "more than one", "gives no",
                             "where FRAME should be", "a second stream", "cannot allocate"});
    }
    REQUIRE(fuzz::open_fds() == fds);
}
