// SPDX-License-Identifier: MIT
// gpubufsrc: gives a ring's frames to a pipeline.
#include "frame_buffer.hpp"

#include <fd.hpp>

#include <gst/base/gstpushsrc.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <atomic>
#include <mutex>

namespace gst {
namespace {

using namespace std::chrono_literals;

// Turns frames' timestamps into running times, with the same steps between them. It starts afresh
// after a pause, with a new writer, and if a step is not plausible.
class Timeline {
public:
    GstClockTime time_of(const gpubuf::Frame &frame, GstElement *element) {
        const auto base = monotonic_base_time(element);
        if (!base) {
            return GST_CLOCK_TIME_NONE;
        }
        const int64_t stamp = frame.timestamp_ns();
        const uint64_t step = static_cast<uint64_t>(stamp) - std::exchange(stamp_, stamp);
        const std::pair run{frame.epoch(), gst_element_get_base_time(element)};
        was_paused_ |= run_ && run_->second != run.second;

        // A replayed frame's timestamp, or another clock's, says nothing of its age.
        const int64_t now = monotonic_now();
        const bool is_recent = stamp <= now && stamp >= now - GST_SECOND;
        const int64_t taken = (is_recent ? stamp : now) - *base;
        const bool steps =
            std::exchange(run_, run) == run && step >= GST_USECOND && step <= 10 * GST_SECOND;
        // Frames that waited through a pause are given late times, and must not delay later ones.
        const bool keeps_step =
            steps && !(was_paused_ && is_recent && time_ + int64_t(step) > taken);
        return time_ = keeps_step ? time_ + int64_t(step) : std::max(taken, time_ + 1);
    }

private:
    std::optional<std::pair<uint64_t, GstClockTime>> run_;
    bool was_paused_ = false;
    uint64_t stamp_ = 0;
    int64_t time_ = -1;
};

GType mode_type() {
    static constexpr GEnumValue modes[] = {
        {GPUBUF_READ_EVERY, "Every frame; falling behind holds the writer up", "every"},
        {GPUBUF_READ_LATEST, "The newest frame", "latest"},
        {}};
    static const GType type = g_enum_register_static("GstGpubufReadMode", modes);
    return type;
}

class Source {
public:
    using Object = Instance<GstPushSrc, Source>;

    explicit Source(GstPushSrc *element) : properties{element}, element_{&element->parent} {
        gst_base_src_set_live(element_, true);
        gst_base_src_set_format(element_, GST_FORMAT_TIME);
    }

    static void describe(GstPushSrcClass &methods);

    Properties properties;

private:
    // All that lasts only from start to stop.
    struct Run {
        std::shared_ptr<gpubuf::Reader> reader;
        std::chrono::steady_clock::time_point give_up; // waiting for a writer
        const gpubuf::Format *format = nullptr;
        Downstream downstream{};
        Timeline timeline;
        uint64_t epoch = 0;
        uint64_t next_offset = 0;
        bool has_waited =
            true; // for the next frame, so that its age is none of the pipeline's doing
    };

    void start() {
        const auto wait = properties.seconds("wait-for-writer");
        run_ = {};
        delay_ = 0;
        run_.give_up = std::chrono::steady_clock::now() + wait;
        if (!unlocked_) {
            throw std::runtime_error{"cannot create an eventfd"};
        }
        wait == 0s ? join(0s) : static_cast<void>(properties.path());
    }

    void stop() {
        if (run_.reader) {
            gpubuf_reader_stop(run_.reader->handle());
        }
        run_ = {};
        const std::lock_guard lock{caps_mutex_};
        caps_.reset();
    }

    void join(std::chrono::nanoseconds wait) try {
        const std::string name = properties.text("name");
        run_.downstream.is_viewer = properties.value<gint>("mode") == GPUBUF_READ_LATEST;
        run_.reader = std::make_shared<gpubuf::Reader>(
            properties.path(),
            gpubuf::ReaderOptions{
                .mode = gpubuf::ReadMode{properties.value<gint>("mode")},
                .name = std::string_view{name}.substr(0, GPUBUF_MAX_NAME_SIZE - 1),
                .wait = wait,
                .reconnect = properties.value<gboolean>("reconnect") != 0,
                .reconnect_after_end = properties.value<gboolean>("reconnect-after-end") != 0,
                .keep_damaged = true});
    } catch (const gpubuf::Error &error) {
        if (error.code() != GPUBUF_ERROR_TIMEOUT ||
            std::chrono::steady_clock::now() > run_.give_up) {
            throw;
        }
    }

    GstFlowReturn create(GstBuffer *&buffer) {
        std::array fds{pollfd{unlocked_.get(), POLLIN, 0}, pollfd{-1, POLLIN, 0}};
        for (int timeout = 0; poll(fds.data(), fds.size(), timeout) <= 0 || fds[0].revents == 0;) {
            if (!run_.reader) {
                join(50ms);
            } else if (auto frame = run_.reader->try_next()) {
                return deliver(std::move(*frame), buffer);
            } else if (run_.reader->ended()) {
                return GST_FLOW_EOS;
            } else {
                fds[1].fd = run_.reader->fd();
                run_.has_waited = true;
                timeout = -1;
            }
        }
        return GST_FLOW_FLUSHING;
    }

    void announce_latency() {
        gst_element_post_message(GST_ELEMENT(element_),
                                 gst_message_new_latency(GST_OBJECT(element_)));
    }

    // A camera stamps a frame when it starts, and publishes it when it ends. A later stage passes
    // the stamp on, and adds a delay that can only be measured.
    [[nodiscard]] GstClockTime latency() const {
        return std::max(frame_time_.load(), delay_.load());
    }

    void note_age(GstClockTime time) {
        constexpr int64_t margin = 5 * GST_MSECOND;
        constexpr int64_t most =
            2 * GST_SECOND; // a writer can be slower than its timestamps for ever
        const auto base = monotonic_base_time(element_);
        if (std::exchange(run_.has_waited, false) && base && GST_CLOCK_TIME_IS_VALID(time)) {
            const int64_t age = monotonic_now() - *base - static_cast<int64_t>(time);
            if (std::cmp_greater(std::min(age, most), latency())) {
                delay_ = std::min(age + age / 8 + margin, most);
                announce_latency();
            }
        }
    }

    bool use_format(const gpubuf::Format &format) {
        auto caps = caps_for(format);
        run_.downstream.layout = format_for(caps.get());
        const auto [frames, seconds] = run_.downstream.layout.frame_rate;
        frame_time_ = frames != 0 ? gst_util_uint64_scale(GST_SECOND, seconds, frames) : 0;
        {
            const std::lock_guard lock{caps_mutex_};
            caps_ = std::move(caps);
        }
        announce_latency();
        const bool agreed = gst_base_src_negotiate(element_);
        run_.format = agreed ? &format : nullptr;
        return agreed;
    }

    GstFlowReturn deliver(gpubuf::Frame frame, GstBuffer *&out) {
        if (&frame.format() != run_.format && !use_format(frame.format())) {
            return GST_PAD_IS_FLUSHING(element_->srcpad) ? GST_FLOW_FLUSHING
                                                         : GST_FLOW_NOT_NEGOTIATED;
        }
        const uint64_t missing = frame.dropped() + frame.lost_at_source() + frame.lost_to_stall();
        const bool is_gap =
            std::exchange(run_.epoch, frame.epoch()) != frame.epoch() || missing != 0;
        const guint flags = (is_gap ? guint{GST_BUFFER_FLAG_DISCONT} : 0U) |
                            (frame.damaged() ? guint{GST_BUFFER_FLAG_CORRUPTED} : 0U);
        const GstClockTime time = run_.timeline.time_of(frame, GST_ELEMENT(element_));
        const int64_t stamp = frame.timestamp_ns();
        note_age(time);

        out = buffer_of(std::move(frame), run_.reader, run_.downstream).release();
        GST_BUFFER_FLAG_SET(out, flags);
        out->pts = time;
        out->duration = frame_time_ != 0 ? frame_time_.load() : GST_CLOCK_TIME_NONE;
        out->offset = run_.next_offset + missing;
        out->offset_end = run_.next_offset = out->offset + 1;
        if (stamp > 0) {
            gst_buffer_add_reference_timestamp_meta(out, clock_name_.get(), stamp,
                                                    GST_CLOCK_TIME_NONE);
        }
        return GST_FLOW_OK;
    }

    // Null until the first frame.
    Owned<GstCaps> current_caps() {
        const std::lock_guard lock{caps_mutex_};
        return Owned<GstCaps>{caps_ ? gst_caps_ref(caps_.get()) : nullptr};
    }

    GstCaps *possible_caps(GstCaps *filter) {
        auto caps = current_caps();
        caps.reset(caps ? caps.release() : gst_pad_get_pad_template_caps(element_->srcpad));
        return filter != nullptr
                   ? gst_caps_intersect_full(filter, caps.get(), GST_CAPS_INTERSECT_FIRST)
                   : caps.release();
    }

    // The frames are in the ring already, so downstream's pools are of no use.
    void note_allocation(GstQuery *query) {
        run_.downstream.takes_video_meta =
            gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
        while (gst_query_get_n_allocation_pools(query) != 0) {
            gst_query_remove_nth_allocation_pool(query, 0);
        }
    }

    GstBaseSrc *element_;
    Run run_;
    gpubuf::impl::Fd unlocked_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    std::atomic<GstClockTime> frame_time_ = 0;
    std::atomic<GstClockTime> delay_ = 0;
    std::mutex caps_mutex_;
    Owned<GstCaps> caps_;
    Owned<GstCaps> clock_name_{gst_caps_new_empty_simple("timestamp/x-gpubuf")};
};

void Source::describe(GstPushSrcClass &methods) {
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(&methods), "gpubuf source",
                                          "Source/Video", "Reads video from a gpubuf ring",
                                          "The gpubuf project");
    gst_element_class_add_pad_template(
        GST_ELEMENT_CLASS(&methods),
        gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, known_caps().get()));

    constexpr GParamFlags flags = Properties::flags;
    Properties::install<Object>(
        &methods,
        {g_param_spec_string("path", "Path", "The ring's socket", nullptr, flags),
         g_param_spec_enum("mode", "Mode", "Which frames to take", mode_type(), GPUBUF_READ_EVERY,
                           flags),
         g_param_spec_double("wait-for-writer", "Wait for writer",
                             "Wait this many seconds for the ring to be shared", 0, G_MAXDOUBLE, 0,
                             flags),
         g_param_spec_boolean("reconnect", "Reconnect",
                              "If the writer dies or fails, go on with the next one", false, flags),
         g_param_spec_boolean("reconnect-after-end", "Reconnect after end",
                              "The same, and after a normal end too", false, flags)});

    methods.create = [](GstPushSrc *self, GstBuffer **buffer) {
        return guarded(self, GST_FLOW_ERROR, [&] { return Object::of(self).create(*buffer); });
    };
    GstBaseSrcClass &base = methods.parent_class;
    base.start = [](GstBaseSrc *self) -> gboolean {
        return guarded(self, false, [&] { return Object::of(self).start(), true; });
    };
    base.stop = [](GstBaseSrc *self) -> gboolean { return Object::of(self).stop(), true; };
    base.get_caps = [](GstBaseSrc *self, GstCaps *filter) {
        return Object::of(self).possible_caps(filter);
    };
    base.negotiate = [](GstBaseSrc *self) -> gboolean {
        const auto caps = Object::of(self).current_caps();
        return !caps || gst_base_src_set_caps(self, caps.get());
    };
    base.decide_allocation = [](GstBaseSrc *self, GstQuery *query) -> gboolean {
        return Object::of(self).note_allocation(query), true;
    };
    base.query = [](GstBaseSrc *self, GstQuery *query) -> gboolean {
        if (query->type != GST_QUERY_LATENCY) {
            return GST_BASE_SRC_CLASS(Object::parent_class)->query(self, query);
        }
        gst_query_set_latency(query, true, Object::of(self).latency(), GST_CLOCK_TIME_NONE);
        return true;
    };
    base.unlock = [](GstBaseSrc *self) -> gboolean {
        return eventfd_write(Object::of(self).unlocked_.get(), 1) == 0;
    };
    base.unlock_stop = [](GstBaseSrc *self) -> gboolean {
        eventfd_t count = 0;
        return eventfd_read(Object::of(self).unlocked_.get(), &count), true;
    };
}

} // namespace

GType source_type() {
    return Source::Object::type<GstPushSrcClass>(GST_TYPE_PUSH_SRC, "GstGpubufSrc");
}

} // namespace gst
