// SPDX-License-Identifier: MIT
// What the two elements share: owned GStreamer objects, properties, errors and time.
#pragma once

#include <gpubuf/gpubuf.hpp>

#include <gst/gst.h>

#include <map>

namespace gst {

GType sink_type();
GType source_type();
inline GstDebugCategory *debug_category = nullptr; // set when the plug-in loads

struct Unref {
    void operator()(GstCaps *caps) const noexcept { gst_caps_unref(caps); }
    void operator()(GstBuffer *buffer) const noexcept { gst_buffer_unref(buffer); }
    void operator()(GstQuery *query) const noexcept { gst_query_unref(query); }
    void operator()(void *object) const noexcept { gst_object_unref(object); }
};

template <class T> using Owned = std::unique_ptr<T, Unref>;

/// A buffer's bytes, for as long as this lives.
class Mapping {
public:
    Mapping(GstBuffer *buffer, GstMapFlags access) : buffer_{buffer} {
        if (!gst_buffer_map(buffer, &map_, access)) {
            throw std::runtime_error{"cannot map a buffer"};
        }
    }
    Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;
    ~Mapping() { gst_buffer_unmap(buffer_, &map_); }

    [[nodiscard]] std::span<std::byte> bytes() const noexcept {
        return {reinterpret_cast<std::byte *>(map_.data), map_.size};
    }

private:
    GstBuffer *buffer_;
    GstMapInfo map_{};
};

/// A GObject that is a `Base` followed by a C++ object, which is constructed from the `Base`.
template <class Base, class State> struct Instance {
    Base base;
    State state;

    static inline gpointer parent_class = nullptr;

    static State &of(gpointer object) noexcept { return static_cast<Instance *>(object)->state; }

    template <class Class> static GType type(GType parent, const char *name) {
        static const GType registered = g_type_register_static_simple(
            parent, name, sizeof(Class), init_class<Class>, sizeof(Instance), init, GTypeFlags{});
        return registered;
    }

private:
    template <class Class> static void init_class(gpointer methods, gpointer /*data*/) {
        parent_class = g_type_class_peek_parent(methods);
        G_OBJECT_CLASS(methods)->finalize = [](GObject *object) {
            of(object).~State();
            G_OBJECT_CLASS(parent_class)->finalize(object);
        };
        State::describe(*static_cast<Class *>(methods));
    }

    static void init(GTypeInstance *object, gpointer /*methods*/) {
        new (&of(object)) State{reinterpret_cast<Base *>(object)};
    }
};

/// An element's properties, which are read when it starts.
class Properties {
public:
    explicit Properties(gpointer element) noexcept : element_{element} {}
    Properties(const Properties &) = delete;
    Properties &operator=(const Properties &) = delete;
    ~Properties();

    static constexpr auto flags = static_cast<GParamFlags>(
        G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY);

    template <class Instance>
    static void install(gpointer methods, std::initializer_list<GParamSpec *> specs) {
        GObjectClass *object_class = G_OBJECT_CLASS(methods);
        object_class->set_property = [](GObject *object, guint, const GValue *value,
                                        GParamSpec *spec) {
            Instance::of(object).properties.set(spec->name, value);
        };
        object_class->get_property = [](GObject *object, guint, GValue *value, GParamSpec *spec) {
            Instance::of(object).properties.get(spec, value);
        };
        guint id = 0;
        for (GParamSpec *spec : specs) {
            g_object_class_install_property(object_class, ++id, spec);
        }
    }

    void set(const char *name, const GValue *value);
    void get(GParamSpec *spec, GValue *value) const;

    /// `T` is the property's own C type.
    template <class T> [[nodiscard]] T value(const char *name) const {
        T result{};
        g_object_get(element_, name, &result, nullptr);
        return result;
    }

    [[nodiscard]] std::string text(const char *name) const;
    [[nodiscard]] std::chrono::nanoseconds seconds(const char *name) const;

    /// Throws if it is not set.
    [[nodiscard]] std::string path() const;

private:
    gpointer element_;
    std::map<std::string_view, GValue> values_;
};

void post_error(gpointer element, const std::exception &error);

/// No exception may reach GStreamer's C code. One becomes an error message, and `failure`.
template <class Result, class Work> Result guarded(gpointer element, Result failure, Work work) {
    try {
        return work();
    } catch (const std::exception &error) {
        post_error(element, error);
        return failure;
    }
}

/// CLOCK_MONOTONIC, by which frames are stamped.
int64_t monotonic_now();

/// That clock's time when the element's running time was 0. Nothing if the pipeline has no clock.
std::optional<int64_t> monotonic_base_time(gpointer element);

} // namespace gst
