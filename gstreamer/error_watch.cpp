// SPDX-License-Identifier: MIT
// A bus calls the application's sync handler before it emits sync-message. That handler may drop
// an error, or have the pipeline stopped first, as gst-launch's does. A tracer hook sees the error
// before either. The signal is for a GStreamer that was built without tracer hooks.
#include "error_watch.hpp"

#include <mutex>

namespace gst {
namespace {

// Neither has a destructor, because a pipeline's threads may outlast main().
std::mutex watches_mutex; // also guards each watch's failure_
GSList *watches = nullptr;

} // namespace

ErrorWatch::ErrorWatch(gpointer element) {
    static std::once_flag hooked;
    std::call_once(hooked, hook_messages);

    Owned<GstObject> top{GST_OBJECT(gst_object_ref(element))};
    while (GstObject *parent = gst_object_get_parent(top.get())) {
        top.reset(parent);
    }
    top_ = top.get();
    bus_.reset(gst_element_get_bus(GST_ELEMENT(top_)));
    if (bus_) {
        const auto emitted = [](GstBus *, GstMessage *message, gpointer poster) {
            note(poster, message);
        };
        gst_bus_enable_sync_message_emission(bus_.get());
        handler_ = g_signal_connect(bus_.get(), "sync-message::error", G_CALLBACK(+emitted), top_);
    }
    const std::lock_guard lock{watches_mutex};
    watches = g_slist_prepend(watches, this);
}

ErrorWatch::~ErrorWatch() {
    if (bus_) {
        g_signal_handler_disconnect(bus_.get(), handler_);
        gst_bus_disable_sync_message_emission(bus_.get());
    }
    const std::lock_guard lock{watches_mutex};
    watches = g_slist_remove(watches, this);
}

std::optional<std::string> ErrorWatch::failure() const {
    const std::lock_guard lock{watches_mutex};
    return failure_;
}

// GStreamer keeps the tracer, and cannot remove a hook.
void ErrorWatch::hook_messages() {
    const GType type =
        g_type_register_static_simple(GST_TYPE_TRACER, "GstGpubufErrors", sizeof(GstTracerClass),
                                      nullptr, sizeof(GstTracer), nullptr, GTypeFlags{});
    const Owned<GstTracer> tracer{GST_TRACER(gst_object_ref_sink(g_object_new(type, nullptr)))};
    const auto posting = [](GObject *, GstClockTime, GstElement *poster, GstMessage *message) {
        if (message->type == GST_MESSAGE_ERROR) {
            note(poster, message);
        }
    };
    gst_tracing_register_hook(tracer.get(), "element-post-message-pre", G_CALLBACK(+posting));
}

// A bin posts each of its children's errors again, unless it recovers from it.
void ErrorWatch::note(gconstpointer poster, GstMessage *message) {
    GError *error = nullptr;
    gst_message_parse_error(message, &error, nullptr);
    const std::lock_guard lock{watches_mutex};
    for (const GSList *node = watches; node != nullptr; node = node->next) {
        auto &watch = *static_cast<ErrorWatch *>(node->data);
        if (watch.top_ == poster && !watch.failure_) {
            watch.failure_ = std::string{"the pipeline failed: "} + error->message;
        }
    }
    g_error_free(error);
}

} // namespace gst
