// SPDX-License-Identifier: MIT
// A vendor's GenTL producer: the calls and constants of the GenTL standard that the library uses,
// and the producer's devices.
#pragma once

#include "common.hpp"

#include <library.hpp>

#include <map>
#include <mutex>

namespace gpubuf::sources::genicam::gentl {

using Handle = void *;

enum Status : int32_t {
    success = 0,
    in_use = -1004,
    access_denied = -1005,
    timeout = -1011,
    busy = -1022
};

// X(name, parameters). Each returns a GC_ERROR.
#define GPUBUF_GENTL_FUNCTIONS(X)                                                                  \
    X(GCInitLib, ())                                                                               \
    X(GCCloseLib, ())                                                                              \
    X(GCGetLastError, (int32_t *, char *, size_t *))                                               \
    X(GCGetPortURLInfo, (Handle, uint32_t, int32_t, int32_t *, void *, size_t *))                  \
    X(GCReadPort, (Handle, uint64_t, void *, size_t *))                                            \
    X(GCWritePort, (Handle, uint64_t, const void *, size_t *))                                     \
    X(GCRegisterEvent, (Handle, int32_t, Handle *))                                                \
    X(GCUnregisterEvent, (Handle, int32_t))                                                        \
    X(EventGetData, (Handle, void *, size_t *, uint64_t))                                          \
    X(TLOpen, (Handle *))                                                                          \
    X(TLClose, (Handle))                                                                           \
    X(TLUpdateInterfaceList, (Handle, uint8_t *, uint64_t))                                        \
    X(TLGetNumInterfaces, (Handle, uint32_t *))                                                    \
    X(TLGetInterfaceID, (Handle, uint32_t, char *, size_t *))                                      \
    X(TLOpenInterface, (Handle, const char *, Handle *))                                           \
    X(IFClose, (Handle))                                                                           \
    X(IFUpdateDeviceList, (Handle, uint8_t *, uint64_t))                                           \
    X(IFGetNumDevices, (Handle, uint32_t *))                                                       \
    X(IFGetDeviceID, (Handle, uint32_t, char *, size_t *))                                         \
    X(IFGetDeviceInfo, (Handle, const char *, int32_t, int32_t *, void *, size_t *))               \
    X(IFOpenDevice, (Handle, const char *, int32_t, Handle *))                                     \
    X(DevClose, (Handle))                                                                          \
    X(DevGetInfo, (Handle, int32_t, int32_t *, void *, size_t *))                                  \
    X(DevGetPort, (Handle, Handle *))                                                              \
    X(DevGetDataStreamID, (Handle, uint32_t, char *, size_t *))                                    \
    X(DevOpenDataStream, (Handle, const char *, Handle *))                                         \
    X(DSClose, (Handle))                                                                           \
    X(DSGetInfo, (Handle, int32_t, int32_t *, void *, size_t *))                                   \
    X(DSAnnounceBuffer, (Handle, void *, size_t, void *, Handle *))                                \
    X(DSRevokeBuffer, (Handle, Handle, void **, void **))                                          \
    X(DSQueueBuffer, (Handle, Handle))                                                             \
    X(DSFlushQueue, (Handle, int32_t))                                                             \
    X(DSStartAcquisition, (Handle, int32_t, uint64_t))                                             \
    X(DSStopAcquisition, (Handle, int32_t))                                                        \
    X(DSGetBufferInfo, (Handle, Handle, int32_t, int32_t *, void *, size_t *))

struct Functions {
#define GPUBUF_GENTL_POINTER(name, parameters) std::add_pointer_t<int32_t parameters> name;
    GPUBUF_GENTL_FUNCTIONS(GPUBUF_GENTL_POINTER)
#undef GPUBUF_GENTL_POINTER
};

using OwnedHandle = std::unique_ptr<void, int32_t (*)(Handle)>;

struct DeviceEntry {
    Handle interface;
    std::string interface_id;
    std::string id;
    std::string name; // its vendor and model
    std::string serial;
    std::string users_name;
};

/// A process can open a producer, and each of its interfaces, only once. So its cameras share this.
class Producer : public Functions {
public:
    static std::shared_ptr<Producer> at(const std::string &path);

    explicit Producer(const std::string &path);
    Producer(const Producer &) = delete;
    Producer &operator=(const Producer &) = delete;
    ~Producer();

    /// Throws unless a call has succeeded.
    void check(int32_t status, const char *what) const;

    /// From get(buffer, size), as the standard gives text. Empty if that fails.
    template <class Get> static std::string text_from(Get get) {
        std::array<char, 4096> buffer{};
        size_t size = buffer.size() - 1;
        return get(buffer.data(), &size) == success ? buffer.data() : "";
    }

    std::vector<DeviceEntry> devices();

private:
    std::mutex mutex_; // guards the interfaces
    OwnedHandle system_{nullptr, nullptr};
    std::map<std::string, OwnedHandle> interfaces_;
};

/// The .cti files in the folders of GENICAM_GENTL64_PATH.
std::vector<std::string> installed_producers();

} // namespace gpubuf::sources::genicam::gentl
