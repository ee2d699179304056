// SPDX-License-Identifier: MIT
// GigE Vision and USB3 Vision cameras. Aravis speaks both protocols, and receives into the slots.
#include "genicam/device.hpp"

#include <atomic>
#include <fstream>

#include <arpa/inet.h>
#include <sys/socket.h>

namespace gpubuf::sources::genicam {
namespace {

struct Listed : FoundCamera {
    std::string id;
    std::string serial;
};

std::vector<Listed> search() {
    const Aravis &api = aravis();
    api.arv_update_device_list();
    std::vector<Listed> all;
    for (unsigned i = 0; i < api.arv_get_n_devices(); ++i) {
        const auto get = [i](const char *(*field)(unsigned)) { return text_or_empty(field(i)); };
        const std::string id = get(api.arv_get_device_id);
        all.push_back(
            {{"genicam:" + id,
              concat(get(api.arv_get_device_vendor), " ", get(api.arv_get_device_model)),
              concat(get(api.arv_get_device_protocol), " ", get(api.arv_get_device_address))},
             id,
             get(api.arv_get_device_serial_nbr)});
    }
    return all;
}

// Aravis itself knows a camera by its ID, its user's name for it, and its addresses.
Owned open_device(std::string id) {
    const std::lock_guard lock{aravis_mutex};
    if (in_addr address{}; inet_pton(AF_INET, id.c_str(), &address) != 1) {
        auto found = search();
        std::erase_if(found, [&](const Listed &one) { return !id.empty() && one.serial != id; });
        if (found.size() > 1) {
            fail(GPUBUF_ERROR_INVALID, "there are several cameras; name one of ",
                 list_of({found.begin(), found.end()}));
        }
        if (found.empty() && id.empty()) {
            fail(GPUBUF_ERROR_NO_DEVICE, "no GigE Vision or USB3 Vision camera answers; check its "
                                         "cable; on a network, its subnet and the firewall; on "
                                         "USB, that a udev rule lets this user open it");
        }
        id = found.empty() ? id : found[0].id;
    }
    Owned device{
        call("cannot open the camera (see gpubuf cameras)", &Aravis::arv_open_device, id.c_str())};
    if (!device) {
        fail(GPUBUF_ERROR_NO_DEVICE, "there is no such camera; see gpubuf cameras");
    }
    return device;
}

class AravisDevice final : public Device {
public:
    explicit AravisDevice(const std::string &id) : device_{open_device(id)} {
        if (is_network_ && aravis().arv_gv_device_is_controller(device_.get()) == 0) {
            fail(GPUBUF_ERROR_BUSY,
                 "another program controls the camera; if that has just died, the "
                 "camera is free again in a few seconds");
        }
        const auto on_loss = +[](Object * /*device*/, std::atomic<bool> *lost) { *lost = true; };
        aravis().g_signal_connect_data(device_.get(), "control-lost",
                                       reinterpret_cast<void (*)()>(on_loss), &lost_, nullptr, 0);
        if (is_network_) { // the largest that gets through, by test packets
            call("cannot choose the packet size", &Aravis::arv_gv_device_auto_packet_size,
                 device_.get());
        }
    }

    [[nodiscard]] Object *features() const override { return device_.get(); }
    std::optional<uint64_t> payload_size() override { return std::nullopt; }

    std::string open_stream(std::span<const SlotView> slots) override {
        for (const SlotView &slot : slots) {
            buffers_.emplace_back(
                aravis().arv_buffer_new_full(slot.size(), slot.host().data(), nullptr, nullptr));
        }
        if (is_network_) {
            return open_network_stream(slots[0].size());
        }
        if (constexpr int several_transfers = 1; is_a(device_.get(), "ArvUvDevice")) {
            aravis().arv_uv_device_set_usb_mode(device_.get(), several_transfers);
        }
        create_stream();
        return "";
    }

    void close_stream() noexcept override { stream_.reset(); }

    // A frame that loses its first packet would keep the buffer's last number and times.
    void queue(size_t slot) override {
        const Aravis &api = aravis();
        Object *buffer = buffers_[slot].get();
        api.arv_buffer_set_frame_id(buffer, 0);
        api.arv_buffer_set_timestamp(buffer, 0);
        api.arv_buffer_set_system_timestamp(buffer, 0);
        api.arv_stream_push_buffer(stream_.get(), static_cast<Object *>(api.g_object_ref(buffer)));
    }

    std::optional<Filled> take(std::chrono::milliseconds timeout) override {
        const Aravis &api = aravis();
        const Owned buffer{api.arv_stream_timeout_pop_buffer(
            stream_.get(), std::chrono::microseconds{timeout}.count())};
        if (!buffer) {
            return std::nullopt;
        }
        constexpr int success = 0;
        constexpr int image = 1;
        constexpr int image_and_chunks = 5;
        Filled filled{
            .slot = static_cast<size_t>(std::ranges::find(buffers_, buffer) - buffers_.begin()),
            .is_complete = api.arv_buffer_get_status(buffer.get()) == success,
            .clock_ns = api.arv_buffer_get_timestamp(buffer.get()),
            .timestamp_ns = monotonic(api.arv_buffer_get_system_timestamp(buffer.get()))};
        if (const uint64_t number = api.arv_buffer_get_frame_id(buffer.get());
            filled.is_complete || number != 0) {
            filled.number = number;
        }
        size_t size = 0;
        api.arv_buffer_get_data(buffer.get(), &size);
        filled.size = size;
        const int payload = api.arv_buffer_get_payload_type(buffer.get());
        filled.is_image = payload == image || payload == image_and_chunks;
        if (filled.is_complete && filled.is_image) {
            std::array<int, 2> sides{};
            api.arv_buffer_get_image_region(buffer.get(), nullptr, nullptr, &sides[0], &sides[1]);
            filled.width = sides[0];
            filled.height = sides[1];
            filled.pixel_format = api.arv_buffer_get_image_pixel_format(buffer.get());
            if (int padding = 0; api.arv_buffer_get_image_padding != nullptr) {
                api.arv_buffer_get_image_padding(buffer.get(), &padding, nullptr);
                filled.row_padding = padding;
            }
        }
        return filled;
    }

    [[nodiscard]] bool is_lost() const noexcept override { return lost_; }

private:
    // Aravis notes a frame's start on the wall clock, which may have been set since.
    static int64_t monotonic(uint64_t wall_ns) {
        using namespace std::chrono;
        const nanoseconds age = system_clock::now().time_since_epoch() - nanoseconds{wall_ns};
        return now_ns() - (age > 0s && age < 5s ? age.count() : 0);
    }

    void create_stream() {
        stream_.reset(call("cannot open the camera's stream", &Aravis::arv_device_create_stream,
                           device_.get(), nullptr, nullptr));
    }

    // A packet socket needs CAP_NET_RAW, and delivers frames later. But no limit caps its buffer.
    std::string open_network_stream(size_t frame_size) {
        constexpr int no_packet_socket = 1;
        size_t limit = SIZE_MAX;
        if (std::ifstream file{"/proc/sys/net/core/rmem_max"}) {
            file >> limit;
        }
        const bool is_too_low = is_too_small(limit, frame_size);
        const bool uses_packet_socket =
            is_too_low && Fd{socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)};
        aravis().arv_gv_device_set_stream_options(device_.get(),
                                                  uses_packet_socket ? 0 : no_packet_socket);
        create_stream();
        constexpr int fixed_size = 0;
        aravis().g_object_set(stream_.get(), "socket-buffer", fixed_size, "socket-buffer-size",
                              static_cast<int>(socket_buffer_for(frame_size)), nullptr);
        return !is_too_low || uses_packet_socket ? "" : socket_buffer_advice(limit, frame_size);
    }

    std::atomic<bool> lost_ = false; // first, since the device's thread sets it
    Owned device_;
    const bool is_network_ = is_a(device_.get(), "ArvGvDevice");
    std::vector<Owned> buffers_;
    Owned stream_;
};

} // namespace

std::unique_ptr<Device> open_by_aravis(const std::string &id) {
    return std::make_unique<AravisDevice>(id);
}

std::vector<FoundCamera> find_by_aravis() try {
    const std::lock_guard lock{aravis_mutex};
    const auto found = search();
    return {found.begin(), found.end()};
} catch (const Error &error) {
    return {{.source = "genicam:", .error = error.what()}};
}

} // namespace gpubuf::sources::genicam
