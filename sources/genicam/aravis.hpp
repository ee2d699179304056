// SPDX-License-Identifier: MIT
// The part of Aravis 0.8 and GLib that the library uses. It is loaded on first use, so gpubuf
// builds, installs and runs without it.
#pragma once

#include "common.hpp"

#include <library.hpp>

#include <mutex>

namespace gpubuf::sources::genicam {

struct Object; // any of their opaque types
using TypeId = size_t;

struct GlibError {
    uint32_t domain;
    int code;
    const char *message;
};

struct GlibList {
    void *data;
    const GlibList *next;
};

struct TypeQuery {
    TypeId type;
    const char *name;
    unsigned class_size;
    unsigned instance_size;
};

// X(name, type)
#define GPUBUF_ARAVIS_FUNCTIONS(X)                                                                 \
    X(g_error_free, void(GlibError *))                                                             \
    X(g_set_error_literal, void(GlibError **, uint32_t, int, const char *))                        \
    X(g_free, void(void *))                                                                        \
    X(g_object_ref, void *(void *))                                                                \
    X(g_object_unref, void(void *))                                                                \
    X(g_object_new, Object *(TypeId, const char *, ...))                                           \
    X(g_object_set, void(void *, const char *, ...))                                               \
    X(g_object_get_data, void *(Object *, const char *))                                           \
    X(g_object_set_data, void(Object *, const char *, void *))                                     \
    X(g_signal_connect_data,                                                                       \
      ulong(void *, const char *, void (*)(), void *, void (*)(void *, void *), int))              \
    X(g_type_check_instance_is_a, int(void *, TypeId))                                             \
    X(g_type_from_name, TypeId(const char *))                                                      \
    X(g_type_query, void(TypeId, TypeQuery *))                                                     \
    X(g_type_register_static_simple,                                                               \
      TypeId(TypeId, const char *, unsigned, void (*)(void *, void *), unsigned,                   \
             void (*)(void *, void *), int))                                                       \
    X(arv_update_device_list, void())                                                              \
    X(arv_get_n_devices, unsigned())                                                               \
    X(arv_get_device_id, const char *(unsigned))                                                   \
    X(arv_get_device_address, const char *(unsigned))                                              \
    X(arv_get_device_vendor, const char *(unsigned))                                               \
    X(arv_get_device_model, const char *(unsigned))                                                \
    X(arv_get_device_serial_nbr, const char *(unsigned))                                           \
    X(arv_get_device_protocol, const char *(unsigned))                                             \
    X(arv_open_device, Object *(const char *, GlibError **))                                       \
    X(arv_device_get_type, TypeId())                                                               \
    X(arv_device_error_quark, uint32_t())                                                          \
    X(arv_device_get_feature, Object *(Object *, const char *))                                    \
    X(arv_device_execute_command, void(Object *, const char *, GlibError **))                      \
    X(arv_device_get_boolean_feature_value, int(Object *, const char *, GlibError **))             \
    X(arv_device_set_boolean_feature_value, void(Object *, const char *, int, GlibError **))       \
    X(arv_device_get_integer_feature_value, int64_t(Object *, const char *, GlibError **))         \
    X(arv_device_set_integer_feature_value, void(Object *, const char *, int64_t, GlibError **))   \
    X(arv_device_get_integer_feature_bounds,                                                       \
      void(Object *, const char *, int64_t *, int64_t *, GlibError **))                            \
    X(arv_device_get_integer_feature_increment, int64_t(Object *, const char *, GlibError **))     \
    X(arv_device_get_float_feature_value, double(Object *, const char *, GlibError **))            \
    X(arv_device_set_float_feature_value, void(Object *, const char *, double, GlibError **))      \
    X(arv_device_get_float_feature_bounds,                                                         \
      void(Object *, const char *, double *, double *, GlibError **))                              \
    X(arv_device_get_string_feature_value, const char *(Object *, const char *, GlibError **))     \
    X(arv_device_set_string_feature_value,                                                         \
      void(Object *, const char *, const char *, GlibError **))                                    \
    X(arv_device_dup_available_enumeration_feature_values_as_strings,                              \
      const char **(Object *, const char *, unsigned *, GlibError **))                             \
    X(arv_device_create_stream, Object *(Object *, void (*)(), void *, GlibError **))              \
    X(arv_gc_new, Object *(Object *, const void *, size_t))                                        \
    X(arv_gc_category_get_features, const GlibList *(Object *))                                    \
    X(arv_gc_feature_node_is_implemented, int(Object *, GlibError **))                             \
    X(arv_gc_feature_node_is_available, int(Object *, GlibError **))                               \
    X(arv_gc_feature_node_is_locked, int(Object *, GlibError **))                                  \
    X(arv_gc_feature_node_get_actual_access_mode, int(Object *))                                   \
    X(arv_gv_device_is_controller, int(Object *))                                                  \
    X(arv_gv_device_auto_packet_size, unsigned(Object *, GlibError **))                            \
    X(arv_gv_device_set_stream_options, void(Object *, int))                                       \
    X(arv_uv_device_set_usb_mode, void(Object *, int))                                             \
    X(arv_stream_push_buffer, void(Object *, Object *))                                            \
    X(arv_stream_timeout_pop_buffer, Object *(Object *, uint64_t))                                 \
    X(arv_buffer_new_full, Object *(size_t, void *, void *, void (*)(void *)))                     \
    X(arv_buffer_get_status, int(Object *))                                                        \
    X(arv_buffer_get_payload_type, int(Object *))                                                  \
    X(arv_buffer_get_data, const void *(Object *, size_t *))                                       \
    X(arv_buffer_get_frame_id, uint64_t(Object *))                                                 \
    X(arv_buffer_set_frame_id, void(Object *, uint64_t))                                           \
    X(arv_buffer_get_timestamp, uint64_t(Object *))                                                \
    X(arv_buffer_set_timestamp, void(Object *, uint64_t))                                          \
    X(arv_buffer_get_system_timestamp, uint64_t(Object *))                                         \
    X(arv_buffer_set_system_timestamp, void(Object *, uint64_t))                                   \
    X(arv_buffer_get_image_region, void(Object *, int *, int *, int *, int *))                     \
    X(arv_buffer_get_image_pixel_format, uint32_t(Object *))                                       \
    X(arv_zip_new, Object *(const void *, size_t))                                                 \
    X(arv_zip_free, void(Object *))                                                                \
    X(arv_zip_get_file_list, const GlibList *(Object *))                                           \
    X(arv_zip_file_get_name, const char *(void *))                                                 \
    X(arv_zip_get_file, void *(Object *, const char *, size_t *))

struct Aravis {
#define GPUBUF_ARAVIS_POINTER(name, ...) std::add_pointer_t<__VA_ARGS__> name;
    GPUBUF_ARAVIS_FUNCTIONS(GPUBUF_ARAVIS_POINTER)
#undef GPUBUF_ARAVIS_POINTER
    void (*arv_buffer_get_image_padding)(Object *, int *, int *); // null in Ubuntu 22.04's Aravis
};

/// Throws if Aravis is not installed, and tries again the next time.
const Aravis &aravis();

/// Aravis has one list of devices and one XML parser for the process, and no lock for either.
inline std::mutex aravis_mutex;

struct Unref {
    void operator()(Object *object) const noexcept { aravis().g_object_unref(object); }
};

using Owned = std::unique_ptr<Object, Unref>;

/// `type` is a name such as "ArvGcFloat". A null object is of no type.
bool is_a(Object *object, const char *type);

/// Of ArvDeviceError.
enum class DeviceError {
    not_connected = 2,
    transfer = 4,
    timeout = 5,
    not_found = 6,
    not_controller = 10
};

/// Frees the error, and throws it after `what`.
[[noreturn]] void fail_aravis(GlibError *error, const std::string &what);

/// Calls a function whose last parameter receives an error.
template <class Function, class... Args>
auto call(const std::string &what, Function *Aravis::*function, Args... args) {
    GlibError *error = nullptr;
    const auto check = [&] {
        if (error != nullptr) {
            fail_aravis(error, what);
        }
    };
    if constexpr (std::is_void_v<decltype((aravis().*function)(args..., &error))>) {
        (aravis().*function)(args..., &error);
        check();
    } else {
        const auto result = (aravis().*function)(args..., &error);
        check();
        return result;
    }
}

} // namespace gpubuf::sources::genicam
