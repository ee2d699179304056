// SPDX-License-Identifier: MIT
#include "capture/camera.hpp"

#include "abi/handles.hpp"
#include "capture/controls.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(camera, ParentOnly<Camera>);

int gpubuf_camera_create(const char *path, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera) {
    return create(camera, [&] {
        const std::string node = &required(path, "path");
        const auto wanted = read_struct(options, GPUBUF_CAMERA_OPTIONS_INIT);
        if (wanted.transport < GPUBUF_TRANSPORT_AUTO || wanted.transport > GPUBUF_TRANSPORT_MMAP) {
            fail(GPUBUF_ERROR_INVALID, "there is no transport ", wanted.transport);
        }
        if ((wanted.flags & ~GPUBUF_CAMERA_RESTORE) != 0) {
            fail(GPUBUF_ERROR_INVALID, "there is no camera flag ", hex_text(wanted.flags));
        }
        try {
            return new ParentOnly<Camera>{node, wanted, read_memory_options(memory)};
        } catch (const gpubuf::Error &failure) {
            fail(failure.code(), "cannot capture from ", quote(node), ": ", failure.what());
        }
    });
}

void gpubuf_camera_destroy(gpubuf_camera *camera) {
    destroy(camera);
}

const gpubuf_ring *gpubuf_camera_ring(const gpubuf_camera *camera) {
    return camera != nullptr ? reinterpret_cast<const gpubuf_ring *>(&(**from_c(camera)).ring())
                             : nullptr;
}

int gpubuf_camera_transport(const gpubuf_camera *camera) {
    return camera != nullptr ? (**from_c(camera)).transport() : GPUBUF_TRANSPORT_AUTO;
}

const char *gpubuf_camera_transport_reason(const gpubuf_camera *camera) {
    return camera != nullptr ? (**from_c(camera)).transport_reason().c_str() : "";
}

int gpubuf_camera_next_control(const gpubuf_camera *camera, gpubuf_control *control) {
    return guarded([&] {
        write_struct(control, "control",
                     control_after(owned(camera).device(), sized(control, "control").id));
    });
}

int gpubuf_camera_get_control(const gpubuf_camera *camera, const char *name, int64_t *value) {
    return guarded([&] {
        required(value, "value") = get_control(owned(camera).device(), &required(name, "name"));
    });
}

int gpubuf_camera_set_control(gpubuf_camera *camera, const char *name, int64_t value) {
    return guarded([&] { set_control(owned(camera).device(), &required(name, "name"), value); });
}
