// SPDX-License-Identifier: MIT
#include "capture/camera.hpp"

#include "abi/handles.hpp"

using namespace gpubuf::impl;

GPUBUF_HANDLE(camera, ParentOnly<Camera>);

int gpubuf_camera_create(const char *path, const gpubuf_camera_options *options,
                         const gpubuf_memory_options *memory, gpubuf_camera **camera) {
    return create(camera, [&] {
        const std::string node = &required(path, "path");
        const auto wanted = read_struct(options, GPUBUF_CAMERA_OPTIONS_INIT,
                                        GPUBUF_FIRST_SIZE(gpubuf_camera_options, transport));
        if (wanted.transport < GPUBUF_TRANSPORT_AUTO ||
            wanted.transport > GPUBUF_TRANSPORT_USERPTR) {
            fail(GPUBUF_ERROR_INVALID, "there is no transport ", wanted.transport);
        }
        try {
            return new ParentOnly<Camera>{node, wanted, read_memory_options(memory)};
        } catch (const Failure &failure) {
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
