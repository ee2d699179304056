// SPDX-License-Identifier: MIT
#include "genicam/port.hpp"

#include <cstring>
#include <fstream>
#include <sstream>

#include <endian.h>

namespace gpubuf::sources::genicam::gentl {
namespace {

constexpr const char *port_key = "gpubuf-port";
constexpr uint64_t longest_description = 64 << 20;

// What ArvDeviceClass has after its GObjectClass.
struct DeviceMethods {
    void *create_stream;
    const char *(*get_genicam_xml)(Object *, size_t *);
    Object *(*get_genicam)(Object *);
    int (*read_memory)(Object *, uint64_t, uint32_t, void *, GlibError **);
    int (*write_memory)(Object *, uint64_t, uint32_t, void *, GlibError **);
    int (*read_register)(Object *, uint64_t, uint32_t *, GlibError **);
    int (*write_register)(Object *, uint64_t, uint32_t, GlibError **);
};

TypeQuery query(TypeId type) {
    TypeQuery answer{};
    aravis().g_type_query(type, &answer);
    return answer;
}

std::string unzipped(const std::string &archive) {
    const Aravis &api = aravis();
    const std::unique_ptr<Object, void (*)(Object *)> zip{
        api.arv_zip_new(archive.data(), archive.size()), api.arv_zip_free};
    const GlibList *first = zip ? api.arv_zip_get_file_list(zip.get()) : nullptr;
    size_t size = 0;
    const std::unique_ptr<void, void (*)(void *)> file{
        first != nullptr
            ? api.arv_zip_get_file(zip.get(), api.arv_zip_file_get_name(first->data), &size)
            : nullptr,
        api.g_free};
    if (!file) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "cannot unzip the camera's description");
    }
    return {static_cast<const char *>(file.get()), size};
}

// With each %XX as its byte.
std::string unescaped(std::string path) {
    for (size_t at = 0; (at = path.find('%', at)) != path.npos && at + 2 < path.size(); ++at) {
        if (uint8_t byte = 0;
            std::from_chars(&path[at + 1], &path[at + 1] + 2, byte, 16).ptr == &path[at + 1] + 2) {
            path.replace(at, 3, 1, static_cast<char>(byte));
        }
    }
    return path;
}

} // namespace

Port::Port(const Producer &producer, Handle port) : producer_{producer}, port_{port} {
    xml_ = description();
    xml_ = xml_.starts_with("PK") ? unzipped(xml_) : std::string{xml_.c_str()}; // it may be padded
    device_.reset(aravis().g_object_new(device_type(), nullptr));
    aravis().g_object_set_data(device_.get(), port_key, this);
    const std::lock_guard lock{aravis_mutex};
    engine_.reset(aravis().arv_gc_new(device_.get(), xml_.data(), xml_.size()));
    if (!engine_) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "the camera's description is not GenICam's XML");
    }
}

// A camera may offer a copy on the web first.
std::string Port::description_url() const {
    std::string url;
    for (uint32_t index = 0; index == 0 || strncasecmp(url.c_str(), "http", 4) == 0; ++index) {
        url = Producer::text_from([&](char *text, size_t *size) {
            int32_t type = 0;
            const int32_t status = producer_.GCGetPortURLInfo(port_, index, 0, &type, text, size);
            producer_.check(status,
                            "cannot find a description of the camera that is not on the web");
            return status;
        });
    }
    return url;
}

// The URL is local:NAME;ADDRESS;LENGTH with hexadecimal numbers, or file:PATH. A query may follow.
std::string Port::description() const {
    std::string url = description_url();
    url = url.substr(0, url.find('?'));
    std::ostringstream contents;
    if (strncasecmp(url.c_str(), "file:", 5) == 0 &&
        contents << std::ifstream{unescaped(url.substr(5))}.rdbuf()) {
        return contents.str();
    }
    std::istringstream numbers{url.substr(url.find(';') + 1)};
    uint64_t address = 0;
    uint64_t length = 0;
    char separator = 0;
    if (strncasecmp(url.c_str(), "local:", 6) != 0 ||
        !(numbers >> std::hex >> address >> separator >> length) || length > longest_description) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "cannot read the camera's description at ", quote(url));
    }
    std::string bytes(static_cast<size_t>(length), '\0');
    for (size_t done = 0, size = 0; done < bytes.size(); done += size) {
        size = bytes.size() - done;
        producer_.check(producer_.GCReadPort(port_, address + done, &bytes[done], &size),
                        "cannot read the camera's description");
        if (size == 0) {
            fail(GPUBUF_ERROR_SYSTEM, "the camera's description ends after ", done, " bytes");
        }
    }
    return bytes;
}

Port &Port::of(Object *device) {
    return *static_cast<Port *>(aravis().g_object_get_data(device, port_key));
}

int Port::transfer(bool writes, uint64_t address, uint32_t size, void *bytes,
                   GlibError **error) noexcept try {
    const std::lock_guard lock{mutex_};
    size_t done = size;
    producer_.check(writes ? producer_.GCWritePort(port_, address, bytes, &done)
                           : producer_.GCReadPort(port_, address, bytes, &done),
                    writes ? "cannot write its register" : "cannot read its register");
    if (done != size) {
        fail(GPUBUF_ERROR_SYSTEM, "the producer moved ", done, " of its register's ", size,
             " bytes");
    }
    if (!writes && !known_register_) {
        known_register_ = {address, size};
    }
    return 1;
} catch (const std::exception &failure) {
    aravis().g_set_error_literal(error, aravis().arv_device_error_quark(),
                                 static_cast<int>(DeviceError::transfer), failure.what());
    return 0;
}

bool Port::answers() const noexcept {
    const std::lock_guard lock{mutex_};
    std::array<std::byte, 8> bytes{};
    size_t size = known_register_ ? std::min<size_t>(known_register_->second, bytes.size()) : 0;
    return !known_register_ ||
           producer_.GCReadPort(port_, known_register_->first, bytes.data(), &size) == success;
}

// Each copy of the library in a process has a type of its own. To Aravis, a register is big-endian.
TypeId Port::device_type() {
    static constexpr DeviceMethods methods{
        nullptr,
        [](Object *device, size_t *size) {
            *size = of(device).xml_.size();
            return of(device).xml_.c_str();
        },
        [](Object *device) { return of(device).engine_.get(); },
        [](Object *device, uint64_t address, uint32_t size, void *bytes, GlibError **error) {
            return of(device).transfer(false, address, size, bytes, error);
        },
        [](Object *device, uint64_t address, uint32_t size, void *bytes, GlibError **error) {
            return of(device).transfer(true, address, size, bytes, error);
        },
        [](Object *device, uint64_t address, uint32_t *value, GlibError **error) {
            const int done = of(device).transfer(false, address, sizeof *value, value, error);
            *value = be32toh(*value);
            return done;
        },
        [](Object *device, uint64_t address, uint32_t value, GlibError **error) {
            value = htobe32(value);
            return of(device).transfer(true, address, sizeof value, &value, error);
        }};
    static const TypeId type = [] {
        const TypeQuery parent = query(aravis().arv_device_get_type());
        const auto fill_class = [](void *device_class, void * /*data*/) {
            const size_t offset = query(aravis().g_type_from_name("GObject")).class_size;
            std::memcpy(static_cast<char *>(device_class) + offset, &methods, sizeof methods);
        };
        const std::string name =
            concat("GpubufGentlDevice", hex_text(reinterpret_cast<uintptr_t>(&methods)));
        return aravis().g_type_register_static_simple(parent.type, name.c_str(), parent.class_size,
                                                      fill_class, parent.instance_size, nullptr, 0);
    }();
    return type;
}

} // namespace gpubuf::sources::genicam::gentl
