// SPDX-License-Identifier: MIT
// A process that writes 4K frames band by band when it is asked to, and one that keeps the GPU
// busy.
#pragma once

#include "centroid.hpp"
#include "report.hpp"
#include "shared.hpp"

#include <atomic>

namespace bench {

/// Fewer than the slots, so that a slot's old contents give a wrong result.
inline constexpr size_t picture_count = 3;

struct Script {
    alignas(128) std::atomic<uint64_t> results[moment_count]; // the GPU writes these
    alignas(128) std::atomic<uint32_t> bare_word;
    alignas(128) std::atomic<uint32_t> frames_wanted;
    uint32_t fourcc;
    int64_t readout_ns;
    uint32_t band_rows;
    bool bare;   // the sensor writes `bare_word`, and does not call advance()
    bool cached; // the sensor uses memcpy(), which leaves the rows in its CPU's own cache
    std::atomic<bool> finished;
    std::atomic<bool> sensor_ready;
    alignas(128) std::atomic<uint64_t> neighbour_kernels;
};

std::vector<uint8_t> picture(const gpubuf::Format &format, size_t number);

class Sensor {
public:
    Sensor(uint32_t fourcc, int64_t readout_ns);

    [[nodiscard]] gpubuf::Reader reader(bool spins) const;

    /// Which picture the last frame that was asked for has.
    [[nodiscard]] size_t shown() const { return script->frames_wanted % picture_count; }

    /// Asks for a frame, and returns the microseconds from its last row until `work` has returned.
    double time(gpubuf::Reader &reader, const std::function<void(gpubuf::Frame &)> &work) const;

    /// Measures the ways beside another process that keeps the GPU busy, and then ends the sensor.
    /// Returns the share of its rate that the other process keeps beside each.
    std::vector<double> finish_beside_neighbour(Report &report, const std::string &work,
                                                std::vector<Contender> ways);

private:
    const gpubuf::impl::Fd file_ = Shared<Script>::make_file();

public:
    const Shared<Script> script{file_.get()};

private:
    Process process_;
};

} // namespace bench
