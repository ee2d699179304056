// SPDX-License-Identifier: MIT
#include "abi/handles.hpp"
#include "ring/socket/client.hpp"

using namespace gpubuf::impl;

namespace {

gpubuf_reader_options read_options(const gpubuf_reader_options *given) {
    const auto options = read_struct(given, GPUBUF_READER_OPTIONS_INIT);
    if (options.mode != GPUBUF_READ_EVERY && options.mode != GPUBUF_READ_LATEST) {
        fail(GPUBUF_ERROR_INVALID, "there is no read mode ", options.mode);
    }
    if ((options.flags &
         ~(GPUBUF_READER_EARLY | GPUBUF_READER_KEEP_DAMAGED | Reader::reconnect_flags)) != 0) {
        fail(GPUBUF_ERROR_INVALID, "there is no reader flag ", hex_text(options.flags));
    }
    if (options.name != nullptr && std::strlen(options.name) >= GPUBUF_MAX_NAME_SIZE) {
        fail(GPUBUF_ERROR_INVALID, "the reader's name is longer than ", GPUBUF_MAX_NAME_SIZE - 1,
             " bytes");
    }
    if (is_member(options) &&
        (*options.group == '\0' || std::strlen(options.group) >= GPUBUF_MAX_NAME_SIZE)) {
        fail(GPUBUF_ERROR_INVALID, "a group's name has 1 to ", GPUBUF_MAX_NAME_SIZE - 1, " bytes");
    }
    return options;
}

} // namespace

int gpubuf_reader_create(const gpubuf_ring *ring, const gpubuf_reader_options *options,
                         gpubuf_reader **reader) {
    return create(reader, [&] {
        const auto checked = read_options(options);
        if ((checked.flags & Reader::reconnect_flags) != 0) {
            fail(GPUBUF_ERROR_INVALID, "only a reader that connects to a path can reconnect");
        }
        return new ParentOnly<Reader>{join_here(owned(ring).writer(), checked), checked};
    });
}

int gpubuf_reader_connect(const char *path, const gpubuf_reader_options *options,
                          gpubuf_reader **reader) {
    return create(reader, [&] {
        const auto checked = read_options(options);
        return new ParentOnly<Reader>{join_shared(&required(path, "path"), checked), checked, path};
    });
}

void gpubuf_reader_destroy(gpubuf_reader *reader) {
    destroy(reader);
}

const gpubuf_buffer *gpubuf_reader_buffer(const gpubuf_reader *reader) {
    const Buffer *buffer = reader != nullptr ? (**from_c(reader)).buffer() : nullptr;
    return buffer != nullptr ? to_c(*buffer) : nullptr;
}

const gpubuf_format *gpubuf_reader_format(const gpubuf_reader *reader) {
    return reader != nullptr ? &(**from_c(reader)).format() : nullptr;
}

int gpubuf_reader_next(gpubuf_reader *reader, int64_t timeout_ns, gpubuf_frame *frame) {
    return guarded_briefly([&]() -> int {
        gpubuf_frame &out = sized(frame, "frame");
        // This spares a copy. But a call that fails must not put a new ring's planes into a frame
        // that the caller still holds from the old one.
        const bool in_place = !owned(reader).reconnects();
        gpubuf_frame taken;
        if (!owned(reader).next(timeout_ns, in_place ? out : taken)) {
            return report(GPUBUF_ERROR_TIMEOUT, "no frame came in time",
                          owned(reader).cause_of_timeout());
        }
        if (!in_place) {
            write_struct(frame, "frame", taken);
        }
        return GPUBUF_OK;
    });
}

int gpubuf_reader_release(gpubuf_reader *reader, const gpubuf_frame *frame) {
    return guarded_briefly([&] { owned(reader).release(required(frame, "frame"), false); });
}

int gpubuf_reader_release_blocking(gpubuf_reader *reader, const gpubuf_frame *frame) {
    return guarded_briefly([&] { owned(reader).release(required(frame, "frame"), true); });
}

int gpubuf_reader_stop(gpubuf_reader *reader) {
    return guarded([&] { owned(reader).stop(); });
}

int gpubuf_reader_tie(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_stream stream,
                      int gpu, const void **device) {
    return produce(device, "device", [&] {
        return session_of(reader, frame)->holds().tie(*frame, stream, gpu).data;
    });
}

int gpubuf_reader_upload(gpubuf_reader *reader, const gpubuf_frame *frame, gpubuf_scratch *scratch,
                         gpubuf_stream stream, void **device) {
    return produce(device, "device", [&] {
        return session_of(reader, frame)->holds().upload(*frame, owned(scratch), stream);
    });
}

int gpubuf_reader_download(gpubuf_reader *reader, const gpubuf_frame *frame, void *host,
                           size_t size) {
    return guarded([&] {
        auto *target = &required(static_cast<std::byte *>(host), "host");
        session_of(reader, frame)->holds().download(*frame, {target, size});
    });
}

int gpubuf_reader_fd(gpubuf_reader *reader, int *fd) {
    return guarded([&] { required(fd, "fd") = owned(reader).fd(); });
}

int gpubuf_reader_get_stats(const gpubuf_reader *reader, gpubuf_reader_stats *stats) {
    return guarded([&] { write_struct(stats, "stats", owned(reader).stats()); });
}
