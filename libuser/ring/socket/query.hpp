// SPDX-License-Identifier: MIT
// Finding the shared rings, and asking for their reports.
//
// A writer also listens on an abstract socket, "gpubuf/ring/ID", which answers only a Query. The
// kernel lists those in /proc/net/unix, and removes each with its process. So there is no registry
// to go stale, and no other program's socket is ever tried. The ID is the inode of the ring's
// socket.
#pragma once

#include "os/socket.hpp"

#include <gpubuf/gpubuf.h>

namespace gpubuf::impl {

sockaddr_un query_address(uint64_t id);

gpubuf_ring_report query_at(const std::string &path);

/// The report's ID is 0 if no ring follows.
gpubuf_ring_report query_after(uint64_t id);

} // namespace gpubuf::impl
