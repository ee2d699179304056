// SPDX-License-Identifier: MIT
// usage: host PLUGIN
#include "use_classes.hpp"

#include <dlfcn.h>

#define FROM_PLUGIN(name) reinterpret_cast<decltype(&(name))>(dlsym(plugin, #name))

int main(int argc, char **argv) {
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : nullptr;
    REQUIRE(plugin != nullptr);
    use_memory();
    use_ring();

    gpubuf::Ring ring{gpubuf::raw_format(256), 2};
    gpubuf::Reader reader = ring.reader();
    gpubuf_buffer *buffer = FROM_PLUGIN(plugin_run)(ring.handle());
    REQUIRE(reader.next().value().timestamp_ns() == 7);
    REQUIRE(gpubuf::BufferView{buffer}.info().segment_count == 1);
    gpubuf_buffer_destroy(buffer);

    try {
        FROM_PLUGIN(plugin_throw)();
    } catch (const gpubuf::Error &error) {
        std::puts(error.code() == GPUBUF_ERROR_INVALID ? "ok" : error.what());
    }
}
