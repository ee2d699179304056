// SPDX-License-Identifier: MIT
#include "snapshot.hpp"

#include "png.hpp"
#include "text.hpp"

#include <error.hpp>
#include <fd.hpp>

#include <fcntl.h>

namespace tool {
namespace {

namespace impl = gpubuf::impl;

gpubuf::Frame next_picture(gpubuf::Reader &reader, std::chrono::nanoseconds time) {
    if (auto frame = reader.try_next(time)) {
        return std::move(*frame);
    }
    if (reader.ended()) {
        impl::fail(GPUBUF_ERROR_NO_WRITER, "the ring ended before its next frame");
    }
    impl::fail(GPUBUF_ERROR_TIMEOUT, "there is no picture: ", gpubuf_last_error());
}

std::vector<uint8_t> pixels_of(const gpubuf::Frame &frame, const gpubuf::Converter &convert,
                               bool is_on_gpu) {
    std::vector<uint8_t> pixels(convert.format().frame_size);
    if (is_on_gpu) {
        std::vector<std::byte> copy(frame.format().frame_size);
        frame.download(copy);
        convert(gpubuf::Array{{GPUBUF_DTYPE_UINT8, 1, {copy.size()}}, {}, copy.data()},
                convert.array(pixels.data()));
    } else {
        convert(frame, convert.array(pixels.data()));
    }
    return pixels;
}

// Returns 0 or the errno.
int write_all(int fd, std::span<const uint8_t> bytes) {
    while (!bytes.empty()) {
        const ssize_t count = write(fd, bytes.data(), bytes.size());
        if (count < 0) {
            return errno;
        }
        bytes = bytes.subspan(static_cast<size_t>(count));
    }
    return 0;
}

// The file is as private as a ring is.
void save(const SnapshotOptions &options, std::span<const uint8_t> bytes) {
    const char *path = options.path.c_str();
    impl::Fd file{open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    const bool is_new = static_cast<bool>(file);
    if (!file && errno == EEXIST && options.overwrite) {
        file = impl::Fd{open(path, O_WRONLY | O_TRUNC | O_CLOEXEC)};
    }
    const int error = file ? write_all(file.get(), bytes) : errno;
    if (error == EEXIST) {
        impl::fail(GPUBUF_ERROR_INVALID, quote(path), " exists; --force overwrites it");
    }
    if (error != 0) {
        if (is_new) {
            unlink(path);
        }
        impl::fail_system(error, "cannot write " + quote(path));
    }
}

} // namespace

Snapshot take_snapshot(const SnapshotOptions &options) {
    const auto start = std::chrono::steady_clock::now();
    gpubuf::Reader reader{
        options.socket,
        {.mode = gpubuf::ReadMode::latest, .name = "gpubuf snapshot", .wait = options.timeout}};
    const gpubuf::Format format = reader.format();
    const gpubuf::PixelFormat *kind = gpubuf::find_pixel_format(format.fourcc);
    const uint32_t channels = kind != nullptr && kind->model == GPUBUF_MODEL_GREY ? 1 : 3;
    const gpubuf::Converter convert{
        format,
        format.width,
        format.height,
        {.dtype = gpubuf::DType::uint8, .interleaved = true, .channels = channels}};

    const std::chrono::nanoseconds left =
        options.timeout - (std::chrono::steady_clock::now() - start);
    gpubuf::Frame frame = next_picture(reader, std::max(left, {}));
    reader.stop(); // so that a source that can wait does
    Snapshot snapshot{options.path, format, frame.sequence(), frame.timestamp_ns()};
    const auto pixels =
        pixels_of(frame, convert, reader.buffer().info().backend == gpubuf::Backend::device);
    frame.release();

    const auto png = encode_png(pixels, format.width, format.height, channels);
    if (options.path != "-") {
        save(options, png);
    } else if (const int error = write_all(STDOUT_FILENO, png)) {
        impl::fail_system(error, "cannot write to standard output");
    }
    return snapshot;
}

void print_text(const Snapshot &snapshot) {
    if (snapshot.path != "-") {
        text::print("frame {}, {}: {}\n", snapshot.sequence, gpubuf::to_string(snapshot.format),
                    quote(snapshot.path));
    }
}

} // namespace tool
