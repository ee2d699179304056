// SPDX-License-Identifier: MIT
// Writing one frame into a far slot, band by band as its rows arrive.
#pragma once

#include "network/commands.hpp"
#include "network/uplink.hpp"

namespace gpubuf::network {

/// Losses that no published frame has told the far ring of yet.
struct Untold {
    int64_t at_source = 0; // below 0 after an Abandon, which the far ring counts by itself
    uint64_t to_stall = 0;

    /// For a frame that was on its way when the link was lost.
    void add(const Publish &frame) noexcept {
        at_source += static_cast<int64_t>(frame.lost_at_source);
        to_stall += frame.lost_to_stall + 1;
    }

    [[nodiscard]] uint64_t total() const noexcept {
        return static_cast<uint64_t>(std::max<int64_t>(at_source, 0)) + to_stall;
    }
};

class Transfer {
public:
    /// If `staging` is not empty, the frame is copied there, and released whatever the link does.
    Transfer(Frame frame, std::span<std::byte> staging, Untold &untold, Totals &totals);
    Transfer(const Transfer &) = delete;
    Transfer &operator=(const Transfer &) = delete;

    /// Counts the frame as lost, unless the far ring has been told of it.
    ~Transfer();

    /// Uses the link's first credit. If this throws, close the link before destroying this object.
    void run(Uplink &uplink);

private:
    enum class State { arriving, published, cut };

    void look();
    void write_bands(Link &link, const Credit &credit);
    void publish(Uplink &uplink, const Credit &credit);

    Frame frame_;
    std::span<std::byte> staging_;
    Untold &untold_;
    Totals &totals_;
    State state_ = State::arriving;
    Bytes final_{};   // the bytes that can be written
    size_t good_ = 0; // of those, the ones that early readers may use
    size_t written_ = 0;
    std::vector<std::byte> meta_;
    std::array<uint32_t, GPUBUF_MAX_PLANES> plane_shifts_{};
    bool has_begun_ = false;
    bool is_told_ = false;
};

} // namespace gpubuf::network
