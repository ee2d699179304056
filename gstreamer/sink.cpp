// SPDX-License-Identifier: MIT
// gpubufsink: shares a pipeline's video as a ring.
#include "caps.hpp"
#include "error_watch.hpp"
#include "slot_pool.hpp"

#include <gst/base/gstbasesink.h>

#include <cstring>

namespace gst {
namespace {

class Sink {
public:
    using Object = Instance<GstBaseSink, Sink>;

    explicit Sink(GstBaseSink *element) : properties{element}, element_{element} {
        gst_base_sink_set_last_sample_enabled(element, false); // it would hold a slot
    }

    static void describe(GstBaseSinkClass &methods);

    Properties properties;

private:
    void set_caps(const GstCaps *caps) {
        const gpubuf::Format format = format_for(caps);
        unordered_ = lacks_field_order(caps) ? std::optional{format} : std::nullopt;
        if (!unordered_) {
            set_format(format);
        }
    }

    // A ring has one format, so new caps need a new ring. Readers that reconnect follow it.
    void set_format(const gpubuf::Format &format) {
        if (ring_ && std::memcmp(&format, &ring_->format(), sizeof format) == 0) {
            return;
        }
        close("the pipeline's format has changed");
        open(format);
    }

    [[nodiscard]] bool is_upstream_live() const {
        const Owned<GstQuery> query{gst_query_new_latency()};
        gboolean live = false;
        if (gst_pad_peer_query(GST_BASE_SINK_PAD(element_), query.get())) {
            gst_query_parse_latency(query.get(), &live, nullptr, nullptr);
        }
        return live != 0;
    }

    void open(const gpubuf::Format &format) {
        gpubuf::Ring ring{
            format,
            properties.value<guint>("slots"),
            {.label = "gpubufsink"},
            {.stall_timeout = properties.seconds("stall-timeout"), .live = is_upstream_live()}};
        ring.share(properties.path(), properties.text("group"));
        ring_ = std::make_shared<SharedRing>(std::move(ring), GST_BASE_SINK_PAD(element_));
        awaited_readers_ = properties.value<guint>("wait-for-readers");
    }

    void close(const char *error) {
        if (ring_) {
            ring_->close(error);
        }
        next_offset_ = GST_BUFFER_OFFSET_NONE;
    }

    // After the end of the stream, a seek can start it again.
    SharedRing &open_ring() {
        if (!ring_) {
            throw std::runtime_error{"a buffer came before its caps"};
        }
        if (ring_->is_closed()) {
            open(ring_->format());
        }
        return *ring_;
    }

    bool propose(GstQuery *query) {
        GstCaps *caps = nullptr;
        gboolean wants_pool = false;
        gst_query_parse_allocation(query, &caps, &wants_pool);
        gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
        if (caps == nullptr || !ring_ || unordered_ || !wants_pool) {
            return true;
        }
        const auto size = static_cast<guint>(open_ring().format().frame_size);
        const auto pool = make_slot_pool(ring_, flushing_);
        GstStructure *config = gst_buffer_pool_get_config(pool.get());
        gst_buffer_pool_config_set_params(config, caps, size, 0, ring_->most_lent());
        if (gst_buffer_pool_set_config(pool.get(), config)) {
            gst_query_add_allocation_pool(query, pool.get(), size, 0, ring_->most_lent());
        }
        return true;
    }

    // A pause or a flush interrupts the wait, and only a flush ends it.
    template <class Attempt> GstFlowReturn keep_trying(Attempt attempt) {
        GstFlowReturn flow = GST_FLOW_OK;
        while (flow == GST_FLOW_OK && !attempt()) {
            flow = unlocked_ ? gst_base_sink_wait_preroll(element_) : GST_FLOW_OK;
        }
        return flow;
    }

    gpubuf_publish_options options_for(GstBuffer *buffer) {
        gpubuf_publish_options options = GPUBUF_PUBLISH_OPTIONS_INIT;
        const GstClockTime running =
            element_->segment.format == GST_FORMAT_TIME
                ? gst_segment_to_running_time(&element_->segment, GST_FORMAT_TIME, buffer->pts)
                : GST_CLOCK_TIME_NONE;
        const auto base = monotonic_base_time(element_);
        options.timestamp_ns = GST_CLOCK_TIME_IS_VALID(running) && base
                                   ? *base + static_cast<int64_t>(running)
                                   : monotonic_now();
        options.flags =
            GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_CORRUPTED) ? GPUBUF_FRAME_DAMAGED : 0;

        // Offsets count frames in some pipelines, and bytes in others.
        const bool counts_frames =
            GST_BUFFER_OFFSET_IS_VALID(buffer) && buffer->offset_end == buffer->offset + 1;
        if (counts_frames && buffer->offset > next_offset_) {
            options.lost_at_source = buffer->offset - next_offset_;
        }
        next_offset_ = counts_frames ? buffer->offset_end : GST_BUFFER_OFFSET_NONE;
        return options;
    }

    GstFlowReturn render(GstBuffer *buffer) {
        if (auto format = std::exchange(unordered_, std::nullopt)) {
            format->video.field_order = GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_TFF)
                                            ? GPUBUF_FIELDS_TOP_FIRST
                                            : GPUBUF_FIELDS_BOTTOM_FIRST;
            set_format(*format);
        }
        SharedRing &ring = open_ring();
        GstFlowReturn flow = keep_trying([&] { return ring.wait_for_readers(awaited_readers_); });
        if (flow != GST_FLOW_OK) {
            return flow;
        }
        awaited_readers_ = 0;

        const gpubuf_publish_options options = options_for(buffer);
        const gpubuf::Format layout = layout_of(buffer, ring.format());
        if (gst_buffer_n_memory(buffer) == 1 && have_same_layout(layout, ring.format()) &&
            ring.publish(gst_buffer_peek_memory(buffer, 0), options)) {
            return GST_FLOW_OK;
        }

        GstMemory *slot = nullptr;
        flow = keep_trying([&] { return (slot = ring.lend(false)) != nullptr; });
        if (flow == GST_FLOW_OK) {
            const Owned<GstBuffer> copy{gst_buffer_new()};
            gst_buffer_append_memory(copy.get(), slot);
            copy_picture(Mapping{buffer, GST_MAP_READ}.bytes(), layout,
                         Mapping{copy.get(), GST_MAP_WRITE}.bytes(), ring.format());
            ring.publish(slot, options);
            GST_CAT_LOG_OBJECT(debug_category, element_, "copied a frame");
        }
        return flow;
    }

    // GstBaseSink's own start and stop come only on the way from and to NULL. That is too late to
    // release an element upstream that waits for a slot, and cannot be stopped until it has one.
    GstStateChangeReturn change_state(GstStateChange change) {
        if (change == GST_STATE_CHANGE_READY_TO_PAUSED) {
            static_cast<void>(properties.path());
            *flushing_ = false;
            errors_.emplace(element_);
        }
        const auto result =
            GST_ELEMENT_CLASS(Object::parent_class)->change_state(GST_ELEMENT(element_), change);
        if (change == GST_STATE_CHANGE_PAUSED_TO_READY) {
            close(errors_.value()
                      .failure()
                      .value_or("the pipeline was stopped before its end of stream; to finish, "
                                "send EOS first, as gst-launch-1.0 -e does")
                      .c_str());
            ring_.reset();
            errors_.reset();
            unordered_.reset();
        }
        return result;
    }

    void notice(const GstEvent *event) {
        if (event->type == GST_EVENT_EOS) {
            const auto failure = errors_ ? errors_->failure() : std::nullopt;
            close(failure ? failure->c_str() : nullptr);
        } else if (event->type == GST_EVENT_FLUSH_START) {
            *flushing_ = true;
        } else if (event->type == GST_EVENT_FLUSH_STOP) {
            *flushing_ = false;
            next_offset_ = GST_BUFFER_OFFSET_NONE;
        }
    }

    GstBaseSink *element_;
    std::shared_ptr<SharedRing> ring_;
    std::optional<ErrorWatch> errors_;
    std::optional<gpubuf::Format> unordered_; // waits for a buffer, to learn its field order
    unsigned awaited_readers_ = 0;
    guint64 next_offset_ = GST_BUFFER_OFFSET_NONE;
    std::atomic<bool> unlocked_ = false;
    std::shared_ptr<std::atomic<bool>> flushing_ = std::make_shared<std::atomic<bool>>();
};

void Sink::describe(GstBaseSinkClass &methods) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(&methods), "gpubuf sink", "Sink/Video",
                                          "Shares video with other processes as a gpubuf ring",
                                          "The gpubuf project");
    gst_element_class_add_pad_template(
        GST_ELEMENT_CLASS(&methods),
        gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, known_caps().get()));

    constexpr GParamFlags flags = Properties::flags;
    Properties::install<Object>(
        &methods,
        {g_param_spec_string("path", "Path", "The socket to share the ring at", nullptr, flags),
         g_param_spec_string("group", "Group", "Members of this group may read it too", nullptr,
                             flags),
         g_param_spec_uint("slots", "Slots", "Frames in the ring", 3, GPUBUF_MAX_SLOTS, 8, flags),
         g_param_spec_uint("wait-for-readers", "Wait for readers",
                           "Hold the first frame back until this many have joined", 0,
                           GPUBUF_MAX_READERS, 0, flags),
         g_param_spec_double("stall-timeout", "Stall timeout",
                             "Skip a reader that holds the pipeline up for this many seconds; 0 "
                             "never does",
                             0, G_MAXDOUBLE, 0, flags)});

    GST_ELEMENT_CLASS(&methods)->change_state = [](GstElement *self, GstStateChange change) {
        return guarded(self, GST_STATE_CHANGE_FAILURE,
                       [&] { return Object::of(self).change_state(change); });
    };
    methods.set_caps = [](GstBaseSink *self, GstCaps *caps) -> gboolean {
        return guarded(self, false, [&] {
            Object::of(self).set_caps(caps);
            return true;
        });
    };
    // The base class wants a subset, which caps are not if they leave a field at its default.
    methods.query = [](GstBaseSink *self, GstQuery *query) -> gboolean {
        if (query->type != GST_QUERY_ACCEPT_CAPS) {
            return GST_BASE_SINK_CLASS(Object::parent_class)->query(self, query);
        }
        GstCaps *caps = nullptr;
        gst_query_parse_accept_caps(query, &caps);
        const Owned<GstCaps> known{gst_pad_get_pad_template_caps(GST_BASE_SINK_PAD(self))};
        gst_query_set_accept_caps_result(query, gst_caps_can_intersect(caps, known.get()));
        return true;
    };
    methods.propose_allocation = [](GstBaseSink *self, GstQuery *query) -> gboolean {
        return guarded(self, false, [&] { return Object::of(self).propose(query); });
    };
    methods.render = [](GstBaseSink *self, GstBuffer *buffer) {
        return guarded(self, GST_FLOW_ERROR, [&] { return Object::of(self).render(buffer); });
    };
    methods.event = [](GstBaseSink *self, GstEvent *event) {
        Object::of(self).notice(event);
        return GST_BASE_SINK_CLASS(Object::parent_class)->event(self, event);
    };
    methods.unlock = [](GstBaseSink *self) -> gboolean {
        Object::of(self).unlocked_ = true;
        return true;
    };
    methods.unlock_stop = [](GstBaseSink *self) -> gboolean {
        Object::of(self).unlocked_ = false;
        return true;
    };
}

} // namespace

GType sink_type() {
    return Sink::Object::type<GstBaseSinkClass>(GST_TYPE_BASE_SINK, "GstGpubufSink");
}

} // namespace gst
