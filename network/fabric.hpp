// SPDX-License-Identifier: MIT
// libfabric, which is loaded when it is first used: its objects, its errors and its events.
#pragma once

#include "network/address.hpp"
#include "network/messages.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>

namespace gpubuf::network {

struct Close {
    void operator()(fi_info *info) const noexcept;
    template <class T> void operator()(T *object) const noexcept { fi_close(&object->fid); }
};

template <class T> using Owned = std::unique_ptr<T, Close>;

/// Throws LinkLost for a negative result.
void require(ssize_t result, const char *what);

/// Calls one of libfabric's functions that end with a place for a new object and a context.
template <class T, class Function, class... Args>
Owned<T> make(const char *what, Function function, Args... args) {
    T *object = nullptr;
    require(function(args..., &object, nullptr), what);
    return Owned<T>{object};
}

const char *error_text(int error);

/// Throws an Error if this machine cannot use the provider at all. Call it before any thread
/// starts.
void load_fabric(const std::string &provider);

enum class Role { listens, connects };

/// Throws LinkLost if the provider has no way to use the address.
Owned<fi_info> find_route(const std::string &provider, const Address &address, Role role);

/// Something that has happened to a connection.
struct Event {
    uint32_t kind = 0; // FI_CONNREQ, FI_CONNECTED or FI_SHUTDOWN
    int error = 0;     // in place of a kind
    Owned<fi_info> info{};
    std::vector<std::byte> data{}; // the peer's private data
};

/// Thrown by a wait when the command's stop_fd is readable.
struct Stopped {};

/// Returns early if one of `fds` is readable.
void sleep_on(std::span<const int> fds, int stop_fd, Clock::duration time);

/// An open fabric, with its queue of events.
class Fabric {
public:
    explicit Fabric(const fi_info &info);

    [[nodiscard]] fid_fabric *get() const noexcept { return fabric_.get(); }
    [[nodiscard]] fid *events() const noexcept { return &events_->fid; }

    std::optional<Event> next_event();

    /// From now on, wait() also returns when this queue needs to be read.
    void watch(fid &queue);

    /// Also returns when `fd` is readable, unless that is -1.
    void wait(int fd, int stop_fd, Clock::duration time);

private:
    Owned<fid_fabric> fabric_;
    Owned<fid_eq> events_;
    std::vector<fid *> queues_;
    std::vector<int> fds_{-1}; // the caller's, and then those of the queues
};

} // namespace gpubuf::network
