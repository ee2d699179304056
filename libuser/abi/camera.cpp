// SPDX-License-Identifier: MIT
#include "source/camera.hpp"

#include "abi/handles.hpp"
#include "open.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(camera, ParentOnly<Camera>);

int gpubuf_camera_create(const char *source, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera) {
    return create(camera, [&] {
        const auto wanted = read_struct(options, GPUBUF_CAMERA_OPTIONS_INIT);
        auto opened = gpubuf::sources::open_source(&required(source, "source"), wanted,
                                                   read_memory_options(memory));
        const gpubuf_source functions = gpubuf::detail::to_c(*opened, opened->ring().handle());
        auto *made = new ParentOnly<Camera>{functions, owned(functions.ring), wanted};
        (void)opened.release();
        return made;
    });
}

int gpubuf_camera_create_from(const gpubuf_source *source, const gpubuf_camera_options *options,
                              gpubuf_camera **camera) {
    return create(camera, [&] {
        const gpubuf_source &functions = sized(source, "source");
        return new ParentOnly<Camera>{functions, owned(functions.ring),
                                      read_struct(options, GPUBUF_CAMERA_OPTIONS_INIT)};
    });
}

int gpubuf_camera_end(gpubuf_camera *camera, int status, const char *message) {
    return guarded([&] {
        gpubuf::detail::check(gpubuf_ring_end(owned(camera).source().ring, status, message));
        owned(camera).stop();
    });
}

void gpubuf_camera_destroy(gpubuf_camera *camera) {
    destroy(camera);
}

const gpubuf_ring *gpubuf_camera_ring(const gpubuf_camera *camera) {
    return camera != nullptr ? (**from_c(camera)).source().ring : nullptr;
}

int gpubuf_camera_transport(const gpubuf_camera *camera) {
    return camera != nullptr ? (**from_c(camera)).source().transport : GPUBUF_TRANSPORT_AUTO;
}

const char *gpubuf_camera_transport_reason(const gpubuf_camera *camera) {
    return camera != nullptr ? (**from_c(camera)).transport_reason().c_str() : "";
}

int gpubuf_camera_next_control(const gpubuf_camera *camera, gpubuf_control *control) {
    return guarded([&] {
        write_struct(control, "control",
                     owned(camera).controls().after(sized(control, "control").id));
    });
}

int gpubuf_camera_get_value(const gpubuf_camera *camera, const char *name, gpubuf_value *value) {
    return guarded(
        [&] { required(value, "value") = owned(camera).controls().get(&required(name, "name")); });
}

int gpubuf_camera_set_value(gpubuf_camera *camera, const char *name, const gpubuf_value *value) {
    return guarded(
        [&] { owned(camera).controls().set(&required(name, "name"), required(value, "value")); });
}

int gpubuf_camera_get_control(const gpubuf_camera *camera, const char *name, int64_t *value) {
    return guarded([&] {
        required(value, "value") =
            owned(camera).controls().get(&required(name, "name"), GPUBUF_VALUE_INTEGER).integer;
    });
}

int gpubuf_camera_set_control(gpubuf_camera *camera, const char *name, int64_t value) {
    const gpubuf_value integer{GPUBUF_VALUE_INTEGER, value, 0, {}};
    return gpubuf_camera_set_value(camera, name, &integer);
}

const char *gpubuf_camera_warning(const gpubuf_camera *camera) {
    thread_local std::array<char, 256> text;
    const gpubuf_source source = camera != nullptr ? (**from_c(camera)).source() : gpubuf_source{};
    const bool has_one = source.warning != nullptr &&
                         source.warning(source.context, text.data(), text.size()) == GPUBUF_OK;
    return has_one ? text.data() : "";
}

int gpubuf_find_genicam_cameras(void (*found)(void *context, const gpubuf_found_camera *camera),
                                void *context) {
    return guarded([&] {
        if (found == nullptr) {
            fail(GPUBUF_ERROR_INVALID, "`found` is NULL");
        }
        for (const auto &[source, name, place, error] : gpubuf::sources::find_genicam_cameras()) {
            const gpubuf_found_camera camera{source.c_str(), name.c_str(), place.c_str(),
                                             error.c_str()};
            found(context, &camera);
        }
    });
}
