// SPDX-License-Identifier: MIT
// Scratch memory, and the plug-in that it is for.
#include "plugin.h"

#include <filesystem>
#include <numeric>

#include <dlfcn.h>

#include "checks.hpp"

using namespace gpubuf;
using namespace test;

namespace {

// Copies `buffer` out to `block` and, much later, back again: 2 more in every byte.
void round_trip(const Buffer &buffer, void *block, gpubuf_stream stream) {
    void *data = buffer.device();
    const size_t size = buffer.size();
    app::launch(stream, {.to = block, .from = data, .size = size, .addend = 1});
    app::launch(stream,
                {.to = data, .from = block, .size = size, .delay_ns = 50'000'000, .addend = 1});
}

} // namespace

TEST(a_c_plugin_keeps_one_handle_across_10000_calls) {
    const auto path = std::filesystem::canonical("/proc/self/exe").replace_filename("plugin.so");
    void *library = dlopen(path.c_str(), RTLD_NOW);
    assert_non_null(library);
    const auto *plugin = static_cast<const plugin_api *>(dlsym(library, "plugin"));
    auto *stream = stream_on(0);

    // The driver numbers every registration and allocation, so a second one would show.
    static cuda::Id ids[2];
    const auto increment = [](void *to, const void *from, size_t size, gpubuf_stream on) {
        static size_t calls;
        cuda::Id &id = ids[calls++ % 2];
        id = id != 0 ? id : allocation_id(to);
        assert_int_equal(allocation_id(to), id);
        app::launch(on, {.to = to, .from = from, .size = size, .addend = 1});
        return app::finish(on);
    };

    void *handle = nullptr;
    std::array<uint8_t, plugin_frame_size> frame{};
    for (unsigned call = 0; call < 10'000; ++call) {
        frame.fill(static_cast<uint8_t>(call));
        assert_int_equal(plugin->process(&handle, frame.data(), stream, increment), GPUBUF_OK);
        assert_true(all_are(frame, call + 2));
    }
    assert_true(ids[0] != 0 && ids[1] != 0 && ids[0] != ids[1]);
    plugin->close(handle);
    assert_int_equal(dlclose(library), 0);
}

TEST(scratch_keeps_its_pointer_while_the_size_fits) {
    auto *stream = stream_on(0);
    void *block = nullptr;
    {
        Scratch scratch;
        block = scratch.get(MiB, stream);
        assert_ptr_equal(scratch.get(1, stream), block);
        assert_ptr_equal(scratch.get(MiB, nullptr), block);
        assert_error(GPUBUF_ERROR_INVALID, "0 bytes", [&] { (void)scratch.get(0, stream); });
        assert_error(GPUBUF_ERROR_NO_MEMORY, "64 TiB of scratch",
                     [&] { (void)scratch.get(size_t{64} << 40, stream); });
        assert_ptr_equal(scratch.get(MiB, stream), block);
        assert_int_not_equal(allocation_id(block), 0);
    }
    assert_int_equal(allocation_id(block), 0);
}

TEST(scratch_grows_behind_running_work_on_any_stream) {
    for (const bool same_stream : {true, false}) {
        auto *first = stream_on(0);
        auto *second = same_stream ? first : stream_on(0);
        const Buffer small{64 * KiB, {.gpu = 0}};
        const Buffer large{MiB, {.gpu = 0}};
        std::fill_n(large.host<uint8_t>().data(), MiB, 100);
        Scratch scratch;
        round_trip(small, scratch.get(small.size(), first), first);
        round_trip(large, scratch.get(large.size(), second), second);
        assert_int_equal(app::finish(first), 0);
        assert_int_equal(app::finish(second), 0);
        assert_true(all_are(small.host<uint8_t>(), 2));
        assert_true(all_are(large.host<uint8_t>(), 102));
    }
}

TEST(destroying_scratch_waits_for_its_users) {
    auto *stream = stream_on(0);
    const Buffer buffer{KiB, {.gpu = 0}};
    {
        Scratch scratch;
        round_trip(buffer, scratch.get(KiB, stream), stream);
    }
    assert_int_equal(app::finish(stream), 0);
    assert_true(all_are(buffer.host<uint8_t>(), 2));
}

TEST(scratch_refuses_a_stream_of_another_gpu) {
    require_two_gpus();
    Scratch scratch{0};
    assert_error(GPUBUF_ERROR_INVALID, "GPU 0", [&] { (void)scratch.get(KiB, stream_on(1)); });
}
