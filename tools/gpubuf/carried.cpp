// SPDX-License-Identifier: MIT
#include "carried.hpp"

#include "common/stop.hpp"
#include "text.hpp"

#include <chrono>
#include <csignal>

namespace tool {
namespace {

template <class Command, class Options> Carried run_link(Command command, const Options &options) {
    stop::catch_signals();
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    const auto start = std::chrono::steady_clock::now();
    const auto totals = command(options, gpubuf::network::Host{stop::fd(), say});
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    return {totals, time.count(), stop::requested()};
}

} // namespace

Carried carry(const SendOptions &options) {
    return run_link(gpubuf::network::send, options);
}

Carried carry(const ReceiveOptions &options) {
    return run_link(gpubuf::network::receive, options);
}

void print_text(const Carried &carried) {
    text::print("{} frames, {} damaged, {} lost: {} in {:.1f} s, over {} connection(s)\n",
                carried.frames, carried.damaged, carried.lost, size_text(carried.bytes),
                carried.seconds, carried.connections);
}

} // namespace tool
