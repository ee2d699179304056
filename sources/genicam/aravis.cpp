// SPDX-License-Identifier: MIT
#include "genicam/aravis.hpp"

namespace gpubuf::sources::genicam {

const Aravis &aravis() {
    static const Aravis loaded = [] {
        const Library library{
            "libaravis-0.8.so.0",
            "GenICam cameras need Aravis 0.8; install the package libaravis-0.8-0"};
        Aravis functions{};
#define GPUBUF_ARAVIS_FIND(name, ...) library.find(functions.name, #name);
        GPUBUF_ARAVIS_FUNCTIONS(GPUBUF_ARAVIS_FIND)
#undef GPUBUF_ARAVIS_FIND
        library.find_if_present(functions.arv_buffer_get_image_padding,
                                "arv_buffer_get_image_padding");
        return functions;
    }();
    return loaded;
}

// A type that is not registered yet has no objects.
bool is_a(Object *object, const char *type) {
    const TypeId id = aravis().g_type_from_name(type);
    return object != nullptr && id != 0 && aravis().g_type_check_instance_is_a(object, id) != 0;
}

void fail_aravis(GlibError *error, const std::string &what) {
    using enum DeviceError;
    const std::unique_ptr<GlibError, void (*)(GlibError *)> owned{error, aravis().g_error_free};
    const auto is = [&](DeviceError code) {
        return error->domain == aravis().arv_device_error_quark() &&
               error->code == static_cast<int>(code);
    };
    fail(is(not_connected) || is(timeout) || is(not_found) ? GPUBUF_ERROR_NO_DEVICE
         : is(not_controller)                              ? GPUBUF_ERROR_BUSY
                                                           : GPUBUF_ERROR_SYSTEM,
         what, ": ", printable(error->message));
}

} // namespace gpubuf::sources::genicam
