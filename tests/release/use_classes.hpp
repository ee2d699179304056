// SPDX-License-Identifier: MIT
// Uses every C++ class that works without a device. The host and the plug-in each compile this with
// their own release's headers, and pass each other only C handles.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <cstdio>
#include <cstdlib>

extern "C" {
/// Publishes a frame with timestamp 7 in the host's ring, and returns a buffer for the host to
/// destroy.
gpubuf_buffer *plugin_run(gpubuf_ring *hosts);
/// Throws a gpubuf::Error.
void plugin_throw();
}

#define REQUIRE(condition)                                                                         \
    ((condition) ? void() : (std::fputs("failed: " #condition "\n", stderr), std::abort()))

// Static, so that each side runs its own copy.
static void use_memory() {
    gpubuf::Buffer buffer{4096, {.backend = gpubuf::Backend::pages, .label = "plug-in test"}};
    const gpubuf::Buffer moved = std::move(buffer);
    REQUIRE(moved.size() == 4096 && moved.info().backend == gpubuf::Backend::pages);

    gpubuf::Pool pool{100, 2};
    const gpubuf::Slot first = pool.acquire();
    const auto second = pool.try_acquire();
    REQUIRE(second && second->index() != first.index() && !pool.try_acquire());

    try {
        const gpubuf::Camera camera{"/dev/null", {.width = 640, .memory = {.label = "camera"}}};
        REQUIRE(!"/dev/null is a camera");
    } catch (const gpubuf::Error &error) {
        REQUIRE(error.code() != GPUBUF_OK);
    }
}

static void use_ring() {
    gpubuf::Ring ring{gpubuf::make_format(gpubuf::fourcc("NV12"), 64, 48), 4};
    gpubuf::Reader every = ring.reader();
    gpubuf::Reader latest = ring.reader({.mode = gpubuf::ReadMode::latest});
    for (uint8_t shade = 1; shade <= 2; ++shade) {
        gpubuf::RingSlot slot = ring.try_acquire().value();
        slot.host<uint8_t>()[0] = shade;
        slot.publish({.timestamp_ns = shade, .damaged = true});
    }
    REQUIRE(ring.slots().size() == 4 && ring.stats().published == 2);

    std::vector<gpubuf::Frame> frames;
    ring.end();
    while (auto frame = every.next()) {
        frames.push_back(std::move(*frame));
    }
    REQUIRE(every.ended() && every.stats().held == 2);
    REQUIRE(frames.at(1).host().plane(0).data[0] == 2 && frames[1].host().plane(1).channels == 2);
    REQUIRE(frames[1].damaged() && frames[1].timestamp_ns() == 2);
    frames[0].release();
    REQUIRE(latest.try_next().value().dropped() == 1);
}
