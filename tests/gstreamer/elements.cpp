// SPDX-License-Identifier: MIT
// The elements under state changes and flushes, and with buffers that outlive them.
#include <gst/gst.h>

#include <filesystem>
#include <thread>

#include "frames.hpp"

using namespace gpubuf;
using namespace test;
using namespace std::chrono_literals;

namespace {

constexpr GstClockTime patience = 30 * GST_SECOND;
const std::string grey = "video/x-raw,format=GRAY8,width=64,height=48,framerate=100/1";

class Pipeline {
public:
    explicit Pipeline(const std::string &description) {
        gst_init(nullptr, nullptr);
        g_log_set_always_fatal(
            static_cast<GLogLevelFlags>(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING));
        const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
        gst_object_unref(gst_plugin_load_file((folder / "../libgstgpubuf.so").c_str(), nullptr));
        pipeline_ = gst_parse_launch(description.c_str(), nullptr);
        assert_non_null(pipeline_);
    }
    Pipeline(const Pipeline &) = delete;
    Pipeline &operator=(const Pipeline &) = delete;

    ~Pipeline() {
        set(GST_STATE_NULL);
        gst_object_unref(pipeline_);
    }

    GstStateChangeReturn set(GstState state) { return gst_element_set_state(pipeline_, state); }

    void reach(GstState state) {
        set(state);
        const auto result = gst_element_get_state(pipeline_, nullptr, nullptr, patience);
        assert_true(result == GST_STATE_CHANGE_SUCCESS || result == GST_STATE_CHANGE_NO_PREROLL);
    }

    /// From the appsink named "out".
    GstBuffer *pull() {
        GstElement *sink = gst_bin_get_by_name(GST_BIN(pipeline_), "out");
        GstSample *sample = nullptr;
        g_signal_emit_by_name(sink, "try-pull-sample", patience, &sample);
        assert_non_null(sample);
        GstBuffer *buffer = gst_buffer_ref(gst_sample_get_buffer(sample));
        gst_sample_unref(sample);
        gst_object_unref(sink);
        return buffer;
    }

    [[nodiscard]] GstElement *get() const { return pipeline_; }

private:
    GstElement *pipeline_;
};

uint8_t first_byte(GstBuffer *buffer) {
    uint8_t value = 0;
    assert_int_equal(gst_buffer_extract(buffer, 0, &value, 1), 1);
    return value;
}

void publish_value(Ring &ring, uint8_t value) {
    RingSlot slot = ring.acquire();
    std::ranges::fill(slot.host<uint8_t>(), value);
    slot.publish({.timestamp_ns = std::chrono::steady_clock::now().time_since_epoch().count()});
}

Ring shared_ring(const std::string &path) {
    Format format = make_format(fourcc("GREY"), 64, 48);
    format.frame_rate = {25, 1};
    Ring ring{format, 8};
    ring.share(path);
    return ring;
}

/// Takes frames until the ring ends, and counts them.
int drain(Reader &reader) {
    int frames = 0;
    while (reader.next()) {
        ++frames;
    }
    return frames;
}

} // namespace

TEST(a_sources_buffer_is_the_slot_read_only_and_outlives_everything) {
    const SocketPath socket;
    const std::string path = socket;
    GstBuffer *buffer = nullptr;
    {
        Ring ring = shared_ring(path);
        {
            Pipeline pipeline{"gpubufsrc path=" + path + " ! appsink name=out"};
            pipeline.set(GST_STATE_PLAYING);
            publish_value(ring, 7);
            buffer = pipeline.pull();
            assert_true(GST_MEMORY_IS_READONLY(gst_buffer_peek_memory(buffer, 0)));
        }
        for (int i = 0; i < 20; ++i) {
            publish_value(ring, 9); // the stopped element is not waited for, and keeps its slot
        }
        assert_int_equal(first_byte(buffer), 7);
        ring.slots()[0].host<uint8_t>()[0] = 8;
    }
    assert_int_equal(first_byte(buffer), 8);
    gst_buffer_unref(buffer);
}

TEST(a_waiting_source_pauses_flushes_and_restarts) {
    const SocketPath socket;
    const std::string path = socket;
    Pipeline pipeline{"gpubufsrc name=in wait-for-writer=1000 path=" + path +
                      " ! appsink name=out"};
    pipeline.set(GST_STATE_PLAYING);
    pipeline.reach(GST_STATE_READY);

    Ring ring = shared_ring(path);
    uint8_t value = 0;
    const auto passes_a_frame = [&] {
        pipeline.set(GST_STATE_PLAYING);
        ring.wait_for_readers(1);
        publish_value(ring, ++value);
        GstBuffer *buffer = pipeline.pull();
        assert_int_equal(first_byte(buffer), value);
        assert_true(GST_BUFFER_PTS_IS_VALID(buffer));
        gst_buffer_unref(buffer);
    };
    for (const GstState state :
         {GST_STATE_PAUSED, GST_STATE_READY, GST_STATE_NULL, GST_STATE_PAUSED}) {
        passes_a_frame();
        pipeline.reach(state);
        assert_int_equal(ring.stats().readers, state == GST_STATE_PAUSED);
    }
    passes_a_frame();
    gst_element_send_event(pipeline.get(), gst_event_new_flush_start());
    gst_element_send_event(pipeline.get(), gst_event_new_flush_stop(false));
    passes_a_frame();

    GstQuery *query = gst_query_new_latency();
    gboolean live = false;
    GstClockTime least = 0;
    GstElement *source = gst_bin_get_by_name(GST_BIN(pipeline.get()), "in");
    assert_true(gst_element_query(source, query));
    gst_query_parse_latency(query, &live, &least, nullptr);
    assert_true(live && least == 40 * GST_MSECOND);
    gst_query_unref(query);
    gst_object_unref(source);

    gst_element_send_event(pipeline.get(), gst_event_new_eos());
    GstMessage *end =
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline.get()), patience, GST_MESSAGE_EOS);
    assert_non_null(end);
    gst_message_unref(end);
}

TEST(frames_that_waited_through_a_pause_do_not_delay_later_ones) {
    const SocketPath socket;
    const std::string path = socket;
    Ring ring = shared_ring(path);
    Pipeline pipeline{"gpubufsrc path=" + path + " ! appsink sync=false name=out"};
    pipeline.set(GST_STATE_PLAYING);
    publish_value(ring, 1);
    gst_buffer_unref(pipeline.pull());
    pipeline.reach(GST_STATE_PAUSED);
    publish_value(ring, 2);
    publish_value(ring, 3);
    std::this_thread::sleep_for(1200ms);
    pipeline.reach(GST_STATE_PLAYING);
    gst_buffer_unref(pipeline.pull());
    gst_buffer_unref(pipeline.pull());

    publish_value(ring, 4);
    GstBuffer *fresh = pipeline.pull();
    assert_true(fresh->pts <=
                gst_element_get_current_running_time(pipeline.get()) + 100 * GST_MSECOND);
    gst_buffer_unref(fresh);
}

TEST(a_sink_that_a_reader_holds_up_pauses_seeks_and_stops) {
    for (const char *between :
         {"identity", "identity drop-allocation=true", "videoconvert ! video/x-raw,format=RGB"}) {
        const SocketPath socket;
        const std::string path = socket;
        Pipeline pipeline{"videotestsrc ! " + grey + " ! " + between +
                          " ! gpubufsink sync=false wait-for-readers=1 path=" + path};
        pipeline.reach(GST_STATE_PLAYING);
        std::this_thread::sleep_for(50ms);
        pipeline.reach(GST_STATE_PAUSED); // while it waits for a reader
        Reader reader{path};

        pipeline.reach(GST_STATE_PLAYING);
        assert_true(eventually([&] { return reader.stats().pending == 8; }));
        assert_true(
            gst_element_seek_simple(pipeline.get(), GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
        for (uint64_t sequence = 0; sequence < 30; ++sequence) {
            const Frame frame = reader.next().value();
            assert_true(frame.sequence() == sequence && frame.lost_at_source() == 0);
        }
        assert_true(eventually([&] { return reader.stats().pending == 8; }));
        std::this_thread::sleep_for(50ms);
        pipeline.reach(GST_STATE_READY);
        assert_error(GPUBUF_ERROR_SYSTEM, "stopped before", [&] { drain(reader); });
        assert_false(std::filesystem::exists(path));
    }
}

TEST(a_sinks_slot_outlives_it_and_does_not_keep_its_socket) {
    const SocketPath socket;
    const std::string path = socket;
    std::atomic<GstBuffer *> kept = nullptr;
    {
        Pipeline pipeline{"videotestsrc pattern=white ! " + grey +
                          " ! gpubufsink name=out path=" + path};
        GstElement *sink = gst_bin_get_by_name(GST_BIN(pipeline.get()), "out");
        const auto keep = [](GstPad *, GstPadProbeInfo *info, gpointer to) {
            *static_cast<std::atomic<GstBuffer *> *>(to) = gst_buffer_ref(GST_BUFFER(info->data));
            return GST_PAD_PROBE_REMOVE;
        };
        gst_pad_add_probe(GST_PAD(sink->sinkpads->data), GST_PAD_PROBE_TYPE_BUFFER, keep, &kept,
                          nullptr);
        gst_object_unref(sink);
        for (int round = 0; round < 2; ++round) {
            pipeline.reach(GST_STATE_PLAYING);
            assert_true(Reader{path}.next().has_value());
            pipeline.reach(GST_STATE_NULL);
        }
    }
    assert_true(first_byte(kept) > 200);
    gst_buffer_unref(kept);
}

TEST(a_seek_after_the_end_shares_a_new_ring) {
    const SocketPath socket;
    const std::string path = socket;
    Pipeline pipeline{"videotestsrc ! " + grey + " ! gpubufsink wait-for-readers=1 path=" + path};
    pipeline.reach(GST_STATE_PAUSED);
    for (int round = 0; round < 2; ++round) {
        assert_true(gst_element_seek(pipeline.get(), 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                     GST_SEEK_TYPE_SET, 0, GST_SEEK_TYPE_SET, 45 * GST_MSECOND));
        pipeline.reach(GST_STATE_PLAYING);
        Reader reader{path, {.wait = 30s}};
        assert_int_equal(drain(reader), 5);
        assert_int_equal(reader.stats().delivered, 5);
    }
}

TEST(a_sink_reports_a_failure_that_the_application_takes_off_the_bus) {
    const SocketPath socket;
    const std::string path = socket;
    Pipeline pipeline{"videotestsrc ! " + grey +
                      " ! identity error-after=3 ! gpubufsink wait-for-readers=1 path=" + path};
    gst_bus_set_sync_handler(
        GST_ELEMENT_BUS(pipeline.get()),
        [](GstBus *, GstMessage *message, gpointer) {
            gst_message_unref(message);
            return GST_BUS_DROP;
        },
        nullptr, nullptr);
    pipeline.reach(GST_STATE_PAUSED);
    Reader reader{path};
    pipeline.set(GST_STATE_PLAYING);
    assert_error(GPUBUF_ERROR_SYSTEM, "the pipeline failed", [&] { drain(reader); });
}

// gst_bus_post calls no tracer hook, as in a GStreamer that was built without them.
TEST(an_error_on_the_bus_fails_only_its_own_pipelines_ring) {
    const SocketPath failing_socket;
    const SocketPath healthy_socket;
    const std::string start =
        "videotestsrc num-buffers=3 ! " + grey + " ! gpubufsink wait-for-readers=1 path=";
    Pipeline failing{start + std::string{failing_socket}};
    Pipeline healthy{start + std::string{healthy_socket}};
    failing.reach(GST_STATE_PAUSED);
    healthy.reach(GST_STATE_PAUSED);
    Reader failed{failing_socket};
    Reader ended{healthy_socket};

    GError *error = g_error_new_literal(GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED, "no signal");
    gst_bus_post(GST_ELEMENT_BUS(failing.get()), gst_message_new_error(nullptr, error, nullptr));
    g_error_free(error);
    failing.set(GST_STATE_PLAYING);
    healthy.set(GST_STATE_PLAYING);
    assert_error(GPUBUF_ERROR_SYSTEM, "the pipeline failed: no signal", [&] { drain(failed); });
    assert_int_equal(drain(ended), 3);
}
