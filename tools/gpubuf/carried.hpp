// SPDX-License-Identifier: MIT
// gpubuf send and receive, and what they carried.
#pragma once

#include <network/commands.hpp>

namespace tool {

using gpubuf::network::ReceiveOptions;
using gpubuf::network::SendOptions;

struct Carried : gpubuf::network::Totals {
    double seconds = 0;
    bool interrupted = false;
};

/// They print notes as those come.
Carried carry(const SendOptions &options);
Carried carry(const ReceiveOptions &options);

void print_text(const Carried &carried);

} // namespace tool
