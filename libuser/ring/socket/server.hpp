// SPDX-License-Identifier: MIT
// The thread that lets other processes join a ring or ask about it, and sees its readers go.
#pragma once

#include "os/socket.hpp"
#include "os/thread.hpp"
#include "ring/shared/protocol.hpp"
#include "ring/socket/listener.hpp"
#include "ring/writer/writer.hpp"

#include <list>

namespace gpubuf::impl {

/// The owner must not destroy this in a forked child.
class Server {
public:
    Server(Writer &writer, const std::string &path, const char *group);
    Server(const Server &) = delete;
    Server &operator=(const Server &) = delete;

    /// The ring must have ended: the readers are removed from it, but may still be using the slots.
    ~Server();

    void report(gpubuf_ring_report &report) const noexcept;

private:
    struct Connection {
        PrivateFd socket; // the writer's, once the reader has joined
        int fd;
        bool may_join; // not through the abstract socket, which no folder's permissions protect
        bool offered = false;
        std::optional<size_t> reader_id{};
    };

    void run() noexcept;
    void serve_once();
    void accept_one(int listener);
    bool advance(Connection &connection);
    bool answer_hello(Connection &connection);
    bool answer_join(Connection &connection);

    Writer &writer_;
    Listener listener_;
    uint64_t id_;
    PrivateFd query_listener_; // see query.hpp; may be empty
    Offer offer_;
    PrivateFd frames_;   // read-only
    PrivateFd metadata_; // likewise, if the ring has any
    PollableFlag stopping_;
    PrivateFd spare_;                   // closed when out of fds, to accept a reader and tell it so
    std::list<Connection> connections_; // oldest first
    Thread thread_;
};

} // namespace gpubuf::impl
