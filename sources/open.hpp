// SPDX-License-Identifier: MIT
// The library's own sources, by name.
#pragma once

#include <gpubuf/cxx/source.hpp>

namespace gpubuf::sources {

struct Request : gpubuf_camera_options {
    std::string name;
    MemoryOptions memory;
};

/// See gpubuf_camera_create.
std::unique_ptr<Source> open_source(const std::string &name, const gpubuf_camera_options &options,
                                    const gpubuf_memory_options &memory);

std::unique_ptr<Source> open_v4l2(const Request &request);
std::unique_ptr<Source> open_genicam(const Request &request);
std::unique_ptr<Source> open_rtp(const Request &request);
std::unique_ptr<Source> open_y4m(const Request &request);
std::unique_ptr<Source> open_pattern(const Request &request);

/// See gpubuf_found_camera.
struct FoundCamera {
    std::string source;
    std::string name{};
    std::string place{};
    std::string error{};
};

std::vector<FoundCamera> find_genicam_cameras();

} // namespace gpubuf::sources
