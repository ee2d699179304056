// SPDX-License-Identifier: MIT
#include "genicam/producer.hpp"

#include <filesystem>
#include <sstream>

namespace gpubuf::sources::genicam::gentl {

// One that is still closing must have closed before it is opened again, so each use has a lock too.
std::shared_ptr<Producer> Producer::at(const std::string &path) {
    static auto &mutex = *new std::mutex;
    static auto &open = *new std::map<std::string, std::shared_ptr<Producer>>;
    std::error_code error;
    const std::string file = std::filesystem::canonical(path, error);
    if (error) {
        fail(GPUBUF_ERROR_NO_DEVICE, "there is no GenTL producer ", quote(path), " (",
             error.message(), ")");
    }
    const std::lock_guard lock{mutex};
    std::shared_ptr<Producer> &kept = open[file];
    kept = kept ? kept : std::make_shared<Producer>(file);
    return {kept.get(), [file, use = kept](Producer * /*producer*/) mutable {
                const std::lock_guard closing{mutex};
                use.reset();
                if (open[file].use_count() == 1) {
                    open.erase(file);
                }
            }};
}

Producer::Producer(const std::string &path) : Functions{} {
    const Library library{path, "it is not a GenTL producer that this process can load"};
#define GPUBUF_GENTL_FIND(name, parameters) library.find(name, #name);
    GPUBUF_GENTL_FUNCTIONS(GPUBUF_GENTL_FIND)
#undef GPUBUF_GENTL_FIND
    check(GCInitLib(), "cannot start the producer");
    try {
        Handle system = nullptr;
        check(TLOpen(&system), "cannot open the producer");
        system_ = {system, TLClose};
    } catch (const Error &) {
        GCCloseLib();
        throw;
    }
}

Producer::~Producer() {
    interfaces_.clear();
    system_.reset();
    GCCloseLib();
}

void Producer::check(int32_t status, const char *what) const {
    if (status == success) {
        return;
    }
    int32_t last = 0;
    const std::string cause =
        text_from([&](char *text, size_t *size) { return GCGetLastError(&last, text, size); });
    const bool is_busy = status == in_use || status == access_denied || status == busy;
    fail(is_busy ? GPUBUF_ERROR_BUSY : GPUBUF_ERROR_SYSTEM, what,
         is_busy ? ", which is in use: " : ": ", printable(cause), " (GenTL error ", status, ")");
}

// An interface that another process has, such as a frame grabber, must not hide the others.
std::vector<DeviceEntry> Producer::devices() {
    constexpr uint64_t search_ms = 1000;
    enum Info { vendor = 1, model = 2, users_name = 6, serial = 7 };
    const std::lock_guard lock{mutex_};
    uint8_t changed = 0;
    uint32_t count = 0;
    check(TLUpdateInterfaceList(system_.get(), &changed, search_ms),
          "cannot list the producer's interfaces");
    check(TLGetNumInterfaces(system_.get(), &count), "cannot list the producer's interfaces");

    std::vector<DeviceEntry> all;
    std::exception_ptr failure;
    for (uint32_t i = 0; i < count; ++i) {
        const std::string place = text_from([&](char *text, size_t *size) {
            return TLGetInterfaceID(system_.get(), i, text, size);
        });
        try {
            if (Handle opened = nullptr; !interfaces_.contains(place)) {
                check(TLOpenInterface(system_.get(), place.c_str(), &opened),
                      "cannot open the producer's interface");
                interfaces_.emplace(place, OwnedHandle{opened, IFClose});
            }
            Handle interface = interfaces_.at(place).get();
            uint32_t devices = 0;
            check(IFUpdateDeviceList(interface, &changed, search_ms), "cannot list the cameras");
            check(IFGetNumDevices(interface, &devices), "cannot list the cameras");
            for (uint32_t j = 0; j < devices; ++j) {
                const std::string id = text_from([&](char *text, size_t *size) {
                    return IFGetDeviceID(interface, j, text, size);
                });
                const auto info = [&](Info which) {
                    int32_t type = 0;
                    return text_from([&](char *text, size_t *size) {
                        return IFGetDeviceInfo(interface, id.c_str(), which, &type, text, size);
                    });
                };
                all.push_back({interface, place, id, concat(info(vendor), " ", info(model)),
                               info(serial), info(users_name)});
            }
        } catch (const Error &) {
            failure = std::current_exception();
        }
    }
    if (all.empty() && failure) {
        std::rethrow_exception(failure);
    }
    return all;
}

std::vector<std::string> installed_producers() {
    std::istringstream folders{text_or_empty(
        secure_getenv(sizeof(void *) == 8 ? "GENICAM_GENTL64_PATH" : "GENICAM_GENTL32_PATH"))};
    std::vector<std::string> files;
    for (std::string folder; std::getline(folders, folder, ':');) {
        const auto known = std::ssize(files);
        std::error_code missing;
        for (const auto &entry : std::filesystem::directory_iterator{folder, missing}) {
            const auto is_same = [&](const std::string &file) {
                return equivalent(entry.path(), file, missing);
            };
            if (entry.path().extension() == ".cti" && std::ranges::none_of(files, is_same)) {
                files.push_back(entry.path());
            }
        }
        std::sort(files.begin() + known, files.end());
    }
    return files;
}

} // namespace gpubuf::sources::genicam::gentl
