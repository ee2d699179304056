// SPDX-License-Identifier: MIT
// A camera behind a GenTL producer, such as a frame grabber's. The slots are announced as its
// buffers.
#include "genicam/device.hpp"
#include "genicam/port.hpp"

#include <filesystem>

namespace gpubuf::sources::genicam {
namespace gentl {
namespace {

using namespace std::chrono_literals;

constexpr int32_t new_buffer_event = 1;

enum class StreamInfo { payload_size = 7, defines_payload_size = 9, fewest_buffers = 12 };
enum class BufferInfo {
    timestamp = 3,
    is_incomplete = 7,
    size_filled = 9,
    width = 10,
    height = 11,
    row_padding = 14,
    frame_number = 16,
    has_image = 17,
    image_offset = 18,
    payload_type = 19,
    pixel_format = 20,
    pixel_format_namespace = 21,
    delivered_height = 22,
    timestamp_ns = 28
};

FoundCamera describe(const std::string &file, const DeviceEntry &entry) {
    return {concat("gentl:", file, "#", entry.id), entry.name, entry.interface_id};
}

// A file's name alone is looked for among those installed, and no name is the only one of them.
std::string file_for(const std::string &name) {
    std::vector<FoundCamera> fitting;
    for (const std::string &file : installed_producers()) {
        if (name.empty() || std::filesystem::path{file}.filename() == name) {
            fitting.push_back({file});
        }
    }
    if (name.empty() && fitting.size() != 1) {
        fail(fitting.empty() ? GPUBUF_ERROR_NO_DEVICE : GPUBUF_ERROR_INVALID,
             "name a .cti file: GENICAM_GENTL64_PATH has ",
             fitting.empty() ? "none" : list_of(fitting));
    }
    return fitting.empty() ? name : fitting[0].source;
}

OwnedHandle open_camera(Producer &producer, const std::string &id) {
    const auto all = producer.devices();
    auto named = all;
    std::erase_if(named, [&](const DeviceEntry &one) {
        return !id.empty() && one.id != id && one.serial != id && one.users_name != id;
    });
    if (named.empty()) {
        std::string ids;
        for (const DeviceEntry &one : all) {
            ids += concat(ids.empty() ? ", only " : ", ", quote(one.id));
        }
        fail(GPUBUF_ERROR_NO_DEVICE,
             id.empty() ? "the producer has no camera" : "the producer has no such camera", ids);
    }
    constexpr int32_t control = 3;
    Handle device = nullptr;
    producer.check(producer.IFOpenDevice(named[0].interface, named[0].id.c_str(), control, &device),
                   "cannot open the camera");
    return {device, producer.DevClose};
}

class GentlDevice final : public Device {
public:
    GentlDevice(const std::string &file, const std::string &id)
        : producer_{Producer::at(file)}, device_{open_camera(*producer_, id)}, port_{
                                                                                   *producer_,
                                                                                   remote_port()} {
        const std::string name = Producer::text_from([&](char *text, size_t *size) {
            return producer_->DevGetDataStreamID(device_.get(), 0, text, size);
        });
        Handle stream = nullptr;
        producer_->check(producer_->DevOpenDataStream(device_.get(), name.c_str(), &stream),
                         "cannot open the camera's stream");
        stream_.reset(stream);
        constexpr int32_t clock_rate = 9;
        const uint64_t rate =
            info<uint64_t>(producer_->DevGetInfo, device_.get(), clock_rate).value_or(0);
        tick_ns_ = rate != 0 ? 1e9L / rate : 0;
    }

    ~GentlDevice() override { close_stream(); }

    [[nodiscard]] Object *features() const override { return port_.device(); }

    std::optional<uint64_t> payload_size() override {
        return stream_info<uint8_t>(StreamInfo::defines_payload_size).value_or(0) != 0
                   ? stream_info<size_t>(StreamInfo::payload_size)
                   : std::nullopt;
    }

    std::string open_stream(std::span<const SlotView> slots) override {
        if (const size_t fewest = stream_info<size_t>(StreamInfo::fewest_buffers).value_or(0);
            slots.size() < fewest) {
            fail(GPUBUF_ERROR_INVALID, "the producer needs ", fewest, " slots or more");
        }
        buffers_.reserve(slots.size());
        for (const SlotView &slot : slots) {
            Handle buffer = nullptr;
            producer_->check(producer_->DSAnnounceBuffer(stream_.get(), slot.host().data(),
                                                         slot.size(), nullptr, &buffer),
                             "the producer cannot use the ring's memory");
            buffers_.push_back(buffer);
        }
        slot_size_ = slots[0].size();
        producer_->check(producer_->GCRegisterEvent(stream_.get(), new_buffer_event, &event_),
                         "cannot wait for frames");
        return "";
    }

    void start_stream() override {
        producer_->check(producer_->DSStartAcquisition(stream_.get(), 0, UINT64_MAX),
                         "cannot start the stream");
    }

    // Each step fails harmlessly if the one that it undoes was never made.
    void close_stream() noexcept override {
        constexpr int32_t at_once = 1;
        constexpr int32_t discard_all = 4;
        if (stream_) {
            producer_->DSStopAcquisition(stream_.get(), at_once);
            producer_->DSFlushQueue(stream_.get(), discard_all);
            producer_->GCUnregisterEvent(stream_.get(), new_buffer_event);
            for (Handle buffer : buffers_) {
                producer_->DSRevokeBuffer(stream_.get(), buffer, nullptr, nullptr);
            }
            stream_.reset();
        }
    }

    void queue(size_t slot) override {
        producer_->check(producer_->DSQueueBuffer(stream_.get(), buffers_[slot]),
                         "cannot queue a slot");
    }

    std::optional<Filled> take(std::chrono::milliseconds patience) override {
        std::array<Handle, 2> event{}; // the buffer, and a pointer that is not used
        size_t size = sizeof event;
        const int32_t status =
            producer_->EventGetData(event_, event.data(), &size, patience.count());
        const int64_t now = now_ns();
        if (status == timeout) {
            look_for_loss(now);
            return std::nullopt;
        }
        producer_->check(status, "cannot get a frame");
        heard_ns_ = now;
        unanswered_ = 0;
        const auto count = [&](BufferInfo which) { return buffer_info<size_t>(event[0], which); };
        const auto wide = [&](BufferInfo which) { return buffer_info<uint64_t>(event[0], which); };
        const auto clock_ns = wide(BufferInfo::timestamp_ns);
        const auto from_ticks = [&] {
            return static_cast<uint64_t>(
                static_cast<long double>(wide(BufferInfo::timestamp).value_or(0)) * tick_ns_);
        };
        enum Payload { unknown = 0, image = 1, chunks = 4 };
        const size_t payload = count(BufferInfo::payload_type).value_or(unknown);
        enum Namespace { gige_vision = 1, genicam_32_bits = 4 }; // which have the same numbers
        const uint64_t names = wide(BufferInfo::pixel_format_namespace).value_or(0);
        const size_t rows = count(BufferInfo::delivered_height).value_or(0);
        return Filled{
            .slot = static_cast<size_t>(std::ranges::find(buffers_, event[0]) - buffers_.begin()),
            .is_complete =
                buffer_info<uint8_t>(event[0], BufferInfo::is_incomplete).value_or(0) == 0,
            .is_image = payload == unknown || payload == image ||
                        (payload == chunks &&
                         buffer_info<uint8_t>(event[0], BufferInfo::has_image).value_or(1) != 0),
            .number = wide(BufferInfo::frame_number),
            .clock_ns = clock_ns ? *clock_ns : from_ticks(),
            .timestamp_ns = now,
            .size = count(BufferInfo::size_filled).value_or(slot_size_),
            .width = count(BufferInfo::width).value_or(0),
            .height = rows != 0 ? rows : count(BufferInfo::height).value_or(0),
            .pixel_format = names == gige_vision || names == genicam_32_bits
                                ? wide(BufferInfo::pixel_format).value_or(0)
                                : 0,
            .row_padding = count(BufferInfo::row_padding).value_or(0),
            .image_offset = count(BufferInfo::image_offset).value_or(0)};
    }

    [[nodiscard]] bool is_lost() const noexcept override { return unanswered_ >= 3; }

private:
    [[nodiscard]] Handle remote_port() const {
        Handle port = nullptr;
        producer_->check(producer_->DevGetPort(device_.get(), &port),
                         "cannot reach the camera's registers");
        return port;
    }

    template <class T, class Function, class... Args>
    static std::optional<T> info(Function get, Args... args) {
        T value{};
        int32_t type = 0;
        size_t size = sizeof value;
        return get(args..., &type, &value, &size) == success ? std::optional{value} : std::nullopt;
    }

    template <class T> [[nodiscard]] std::optional<T> stream_info(StreamInfo which) const {
        return info<T>(producer_->DSGetInfo, stream_.get(), static_cast<int32_t>(which));
    }

    template <class T> std::optional<T> buffer_info(Handle buffer, BufferInfo which) const {
        return info<T>(producer_->DSGetBufferInfo, stream_.get(), buffer,
                       static_cast<int32_t>(which));
    }

    // A silent camera may only be waiting for a trigger, so this asks it.
    void look_for_loss(int64_t now) noexcept {
        if (std::chrono::nanoseconds{now - heard_ns_} > 1s) {
            heard_ns_ = now;
            unanswered_ = port_.answers() ? 0 : unanswered_ + 1;
        }
    }

    const std::shared_ptr<Producer> producer_;
    const OwnedHandle device_;
    Port port_;
    OwnedHandle stream_{nullptr, producer_->DSClose};
    std::vector<Handle> buffers_; // by slot
    size_t slot_size_ = 0;
    Handle event_ = nullptr;
    int64_t heard_ns_ = now_ns();
    long double tick_ns_ = 0;
    int unanswered_ = 0; // questions in a row
};

} // namespace
} // namespace gentl

// A folder's name may have a # too.
std::unique_ptr<Device> open_by_gentl(const std::string &name) {
    (void)aravis();
    const size_t extension = name.rfind(".cti");
    const size_t mark = name.find('#', extension != name.npos ? extension : 0);
    return std::make_unique<gentl::GentlDevice>(gentl::file_for(name.substr(0, mark)),
                                                mark != name.npos ? name.substr(mark + 1) : "");
}

std::vector<FoundCamera> find_by_gentl() {
    std::vector<FoundCamera> all;
    for (const std::string &file : gentl::installed_producers()) {
        try {
            for (const gentl::DeviceEntry &entry : gentl::Producer::at(file)->devices()) {
                all.push_back(gentl::describe(file, entry));
            }
        } catch (const Error &error) {
            all.push_back({.source = "gentl:" + file, .error = error.what()});
        }
    }
    return all;
}

} // namespace gpubuf::sources::genicam
