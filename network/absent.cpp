// SPDX-License-Identifier: MIT
// The commands, in a build on a machine that has no <rdma/fabric.h>.
#include "network/commands.hpp"

#include <error.hpp>

namespace gpubuf::network {
namespace {

[[noreturn]] void refuse() {
    impl::fail(
        GPUBUF_ERROR_UNSUPPORTED,
        "this gpubuf was built without libfabric: install libfabric-dev, and build it again");
}

} // namespace

Totals send(const SendOptions & /*options*/, const Host & /*host*/) {
    refuse();
}

Totals receive(const ReceiveOptions & /*options*/, const Host & /*host*/) {
    refuse();
}

} // namespace gpubuf::network
