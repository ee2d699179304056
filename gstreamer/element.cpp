// SPDX-License-Identifier: MIT
#include "element.hpp"

namespace gst {

void Properties::set(const char *name, const GValue *value) {
    GValue copy = G_VALUE_INIT;
    g_value_copy(value, g_value_init(&copy, G_VALUE_TYPE(value)));
    GST_OBJECT_LOCK(element_);
    std::swap(values_[name], copy);
    GST_OBJECT_UNLOCK(element_);
    g_value_unset(&copy);
}

void Properties::get(GParamSpec *spec, GValue *value) const {
    GST_OBJECT_LOCK(element_);
    const auto found = values_.find(spec->name);
    g_value_copy(found != values_.end() ? &found->second : g_param_spec_get_default_value(spec),
                 value);
    GST_OBJECT_UNLOCK(element_);
}

Properties::~Properties() {
    for (auto &[name, value] : values_) {
        g_value_unset(&value);
    }
}

std::string Properties::text(const char *name) const {
    const std::unique_ptr<char, decltype(&g_free)> text{value<char *>(name), g_free};
    return text ? text.get() : "";
}

std::chrono::nanoseconds Properties::seconds(const char *name) const {
    return std::chrono::nanoseconds{static_cast<int64_t>(std::min(value<double>(name), 1e9) * 1e9)};
}

std::string Properties::path() const {
    std::string socket = text("path");
    if (socket.empty()) {
        throw gpubuf::Error{GPUBUF_ERROR_INVALID, "set the path property to the ring's socket"};
    }
    return socket;
}

void post_error(gpointer element, const std::exception &error) {
    const auto *ours = dynamic_cast<const gpubuf::Error *>(&error);
    const gpubuf_status status = ours != nullptr ? ours->code() : GPUBUF_ERROR_SYSTEM;
    const GstResourceError code = status == GPUBUF_ERROR_NO_WRITER ? GST_RESOURCE_ERROR_NOT_FOUND
                                  : status == GPUBUF_ERROR_BUSY    ? GST_RESOURCE_ERROR_BUSY
                                  : status == GPUBUF_ERROR_PERMISSION
                                      ? GST_RESOURCE_ERROR_NOT_AUTHORIZED
                                  : status == GPUBUF_ERROR_INVALID ? GST_RESOURCE_ERROR_SETTINGS
                                                                   : GST_RESOURCE_ERROR_FAILED;
    gst_element_message_full(GST_ELEMENT(element), GST_MESSAGE_ERROR, GST_RESOURCE_ERROR, code,
                             g_utf8_make_valid(error.what(), -1), nullptr, __FILE__, __func__,
                             __LINE__);
}

int64_t monotonic_now() {
    return std::chrono::steady_clock::now().time_since_epoch().count();
}

std::optional<int64_t> monotonic_base_time(gpointer element) {
    const Owned<GstClock> clock{gst_element_get_clock(GST_ELEMENT(element))};
    if (!clock) {
        return std::nullopt;
    }
    // The default clock is CLOCK_MONOTONIC itself, and then reading both would only add jitter.
    const int64_t before = monotonic_now();
    const auto time = static_cast<int64_t>(gst_clock_get_time(clock.get()));
    const int64_t offset = before <= time && time <= monotonic_now() ? 0 : before - time;
    return static_cast<int64_t>(gst_element_get_base_time(GST_ELEMENT(element))) + offset;
}

} // namespace gst
