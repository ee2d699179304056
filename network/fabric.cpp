// SPDX-License-Identifier: MIT
#include "network/fabric.hpp"

#include <library.hpp>

#include <poll.h>

namespace gpubuf::network {
namespace {

// The rest of the API is inline, and calls through the objects.
struct Api {
    Api() {
        // Otherwise libpsm_infinipath, which Debian's libfabric links, takes over SIGINT and
        // SIGTERM.
        setenv("IPATH_NO_BACKTRACE", "1", 1); // NOLINT(concurrency-mt-unsafe)
        // The verbs provider's cache would give the peer access to all registered memory.
        setenv("FI_MR_CACHE_MAX_COUNT", "0", 1); // NOLINT(concurrency-mt-unsafe)
        const Library library{"libfabric.so.1", "send and receive need the package libfabric1"};
        library.find(getinfo, "fi_getinfo");
        library.find(dupinfo, "fi_dupinfo");
        library.find(freeinfo, "fi_freeinfo");
        library.find(fabric, "fi_fabric");
        library.find(strerror, "fi_strerror");
    }

    decltype(&fi_getinfo) getinfo = nullptr;
    decltype(&fi_dupinfo) dupinfo = nullptr;
    decltype(&fi_freeinfo) freeinfo = nullptr;
    decltype(&fi_fabric) fabric = nullptr;
    decltype(&fi_strerror) strerror = nullptr;
};

const Api &api() {
    static const Api loaded;
    return loaded;
}

// Null if there is none.
Owned<fi_info> find(const std::string &provider, const char *host, const char *port,
                    uint64_t flags) {
    const Owned<fi_info> hints{api().dupinfo(nullptr)};
    if (!hints || (hints->fabric_attr->prov_name = strdup(provider.c_str())) == nullptr) {
        throw std::bad_alloc{};
    }
    hints->caps = FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_WRITE | FI_REMOTE_WRITE;
    hints->ep_attr->type = FI_EP_MSG;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order =
        FI_ORDER_SAS | FI_ORDER_SAW | FI_ORDER_WAS | FI_ORDER_WAW;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->mode = FI_RX_CQ_DATA;
    fi_info *found = nullptr;
    api().getinfo(FI_VERSION(1, 11), host, port, flags, hints.get(), &found);
    return Owned<fi_info>{found};
}

} // namespace

void Close::operator()(fi_info *info) const noexcept {
    api().freeinfo(info);
}

const char *error_text(int error) {
    return api().strerror(error);
}

void require(ssize_t result, const char *what) {
    if (result < 0) {
        throw LinkLost{"cannot ", what, ": ", error_text(static_cast<int>(-result))};
    }
}

void load_fabric(const std::string &provider) {
    api();
    if (provider == "verbs" && !find(provider, nullptr, nullptr, 0)) {
        fail(GPUBUF_ERROR_UNSUPPORTED, "libfabric finds no RDMA card; see fi_info -p verbs");
    }
}

Owned<fi_info> find_route(const std::string &provider, const Address &address, Role role) {
    auto info = find(provider, address.host.c_str(), address.port.c_str(),
                     role == Role::listens ? FI_SOURCE : 0);
    if (!info) {
        throw LinkLost{"libfabric's ", provider, " provider has no interface for that address"};
    }
    return info;
}

void sleep_on(std::span<const int> fds, int stop_fd, Clock::duration time) {
    std::vector<pollfd> all{{stop_fd, POLLIN, 0}};
    for (const int fd : fds) {
        all.push_back({fd, POLLIN, 0});
    }
    const int64_t ns = std::max<int64_t>(std::chrono::nanoseconds{time}.count(), 0);
    const timespec limit{static_cast<time_t>(ns / 1'000'000'000),
                         static_cast<long>(ns % 1'000'000'000)};
    if (ppoll(all.data(), all.size(), &limit, nullptr) > 0 && all[0].revents != 0) {
        throw Stopped{};
    }
}

Fabric::Fabric(const fi_info &info)
    : fabric_{make<fid_fabric>("open the fabric", api().fabric, info.fabric_attr)} {
    fi_eq_attr attributes{};
    attributes.wait_obj = FI_WAIT_FD;
    events_ = make<fid_eq>("open an event queue", fi_eq_open, get(), &attributes);
    watch(events_->fid);
}

std::optional<Event> Fabric::next_event() {
    constexpr size_t max_data_size = 256;
    alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + max_data_size> room{};
    Event event;
    const ssize_t size = fi_eq_read(events_.get(), &event.kind, room.data(), room.size(), 0);
    if (size == -FI_EAGAIN) {
        return std::nullopt;
    }
    if (size == -FI_EAVAIL) {
        fi_eq_err_entry failure{};
        failure.err_data = room.data();
        failure.err_data_size = room.size();
        require(fi_eq_readerr(events_.get(), &failure, 0), "read an error");
        const auto *data = static_cast<const std::byte *>(failure.err_data);
        return Event{.error = failure.err != 0 ? std::abs(failure.err) : FI_EOTHER,
                     .data{data, data + (data != nullptr ? failure.err_data_size : 0)}};
    }
    require(size, "read an event");
    if (event.kind == FI_CONNREQ) {
        event.info.reset(reinterpret_cast<fi_eq_cm_entry *>(room.data())->info);
    }
    event.data.assign(room.begin() + std::min<ssize_t>(size, sizeof(fi_eq_cm_entry)),
                      room.begin() + size);
    return event;
}

void Fabric::watch(fid &queue) {
    require(fi_control(&queue, FI_GETWAIT, &fds_.emplace_back(-1)), "get a queue's fd");
    queues_.push_back(&queue);
}

void Fabric::wait(int fd, int stop_fd, Clock::duration time) {
    const bool may_sleep = fi_trywait(get(), queues_.data(), static_cast<int>(queues_.size())) == 0;
    fds_[0] = fd;
    sleep_on(fds_, stop_fd, may_sleep ? time : 0s);
}

} // namespace gpubuf::network
