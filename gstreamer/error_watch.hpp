// SPDX-License-Identifier: MIT
// Whether a pipeline has failed. A source that fails posts its error and then sends an ordinary
// end of stream, so a sink can tell the two apart only by the bus.
#pragma once

#include "element.hpp"

#include <mutex>

namespace gst {

class ErrorWatch {
public:
    /// Watches the outermost bin. The application still gets every message.
    explicit ErrorWatch(gpointer element) {
        Owned<GstObject> top{GST_OBJECT(gst_object_ref(element))};
        while (GstObject *parent = gst_object_get_parent(top.get())) {
            top.reset(parent);
        }
        bus_.reset(gst_element_get_bus(GST_ELEMENT(top.get())));
        if (bus_) {
            gst_bus_enable_sync_message_emission(bus_.get());
            handler_ = g_signal_connect_data(
                bus_.get(), "sync-message::error", G_CALLBACK(note), new Shared{first_},
                [](gpointer data, GClosure *) { delete static_cast<Shared *>(data); },
                GConnectFlags{});
        }
    }

    ErrorWatch(const ErrorWatch &) = delete;
    ErrorWatch &operator=(const ErrorWatch &) = delete;

    ~ErrorWatch() {
        if (bus_) {
            g_signal_handler_disconnect(bus_.get(), handler_);
            gst_bus_disable_sync_message_emission(bus_.get());
        }
    }

    /// The first error, or nothing.
    [[nodiscard]] std::optional<std::string> failure() const {
        const std::lock_guard lock{first_->mutex};
        return first_->text;
    }

private:
    struct First {
        std::mutex mutex;
        std::optional<std::string> text;
    };
    using Shared = std::shared_ptr<First>; // another thread may be in note() when the watch ends

    static void note(GstBus * /*bus*/, GstMessage *message, gpointer data) {
        GError *error = nullptr;
        gst_message_parse_error(message, &error, nullptr);
        First &first = **static_cast<Shared *>(data);
        const std::lock_guard lock{first.mutex};
        first.text = first.text.value_or(std::string{"the pipeline failed: "} + error->message);
        g_error_free(error);
    }

    Shared first_ = std::make_shared<First>();
    Owned<GstBus> bus_;
    gulong handler_ = 0;
};

} // namespace gst
