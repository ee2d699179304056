// SPDX-License-Identifier: MIT
#include "open.hpp"

#include "common.hpp"

#include <source_names.hpp>

#include <sys/stat.h>

namespace gpubuf::sources {
namespace {

std::unique_ptr<Source> open_by_kind(const Request &request) {
    if (request.transport < GPUBUF_TRANSPORT_AUTO || request.transport > GPUBUF_TRANSPORT_MMAP) {
        fail(GPUBUF_ERROR_INVALID, "there is no transport ", request.transport);
    }
    if ((request.flags & ~GPUBUF_CAMERA_RESTORE) != 0) {
        fail(GPUBUF_ERROR_INVALID, "there is no camera flag ", hex_text(request.flags));
    }
    if (request.encoding < GPUBUF_ENCODING_UNKNOWN ||
        request.encoding > GPUBUF_ENCODING_SMPTE240M) {
        fail(GPUBUF_ERROR_INVALID, "there is no encoding ", request.encoding);
    }
    if (request.memory.backend == Backend::device) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "a camera cannot write device memory; use host memory");
    }
    const bool is_sdp = names_an_sdp_file(request.name);
    if (request.interface != nullptr && !is_sdp) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "only an SDP file takes an interface");
    }
    if (request.name == "pattern" || request.name.starts_with("pattern:")) {
        return open_pattern(request);
    }
    if (names_a_genicam_camera(request.name)) {
        return open_genicam(request);
    }
    if (request.name.starts_with("rtsp://") || request.name.starts_with("rtsps://")) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "RTSP video is compressed; ", see_compressed_sources);
    }
    struct stat file {};
    if (request.name != "-" && stat(request.name.c_str(), &file) != 0 && errno == ENOENT) {
        fail(GPUBUF_ERROR_NO_DEVICE,
             "there is no such camera or file (No such file or directory); see gpubuf cameras");
    }
    if (S_ISSOCK(file.st_mode)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "it is a socket; read a shared ring with a Reader");
    }
    return is_sdp                  ? open_rtp(request)
           : S_ISCHR(file.st_mode) ? open_v4l2(request)
                                   : open_y4m(request);
}

} // namespace

std::unique_ptr<Source> open_source(const std::string &name, const gpubuf_camera_options &options,
                                    const gpubuf_memory_options &c) try {
    if ((c.flags & ~uint64_t{GPUBUF_MEMORY_CONTIGUOUS}) != 0) {
        fail(GPUBUF_ERROR_INVALID, "unknown memory flags in ", hex_text(c.flags));
    }
    const MemoryOptions memory{
        c.gpu,          c.node,      Backend{c.backend}, c.flags != 0,
        c.segment_size, c.alignment, c.max_phys_addr,    c.label != nullptr ? c.label : ""};
    auto source = open_by_kind({options, name, memory});
    source->name = name == "-" ? "standard input" : name;
    return source;
} catch (const Error &error) {
    fail(error.code(), "cannot capture from ", name == "-" ? "standard input" : quote(name), ": ",
         error.what());
}

} // namespace gpubuf::sources
