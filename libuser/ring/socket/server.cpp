// SPDX-License-Identifier: MIT
#include "ring/socket/server.hpp"

#include "base/new_fd.hpp"
#include "memory/dma.hpp"
#include "ring/socket/query.hpp"

#include <algorithm>

#include <fcntl.h>
#include <sys/socket.h>

namespace gpubuf::impl {
namespace {

// Connections that never finish the handshake make way, oldest first, beyond this many.
constexpr ptrdiff_t max_handshakes = 4 * GPUBUF_MAX_READERS;

// The retry delay when out of memory or fds, while the listener stays readable.
constexpr std::chrono::milliseconds pause_when_short{100};

PrivateFd duplicate(int fd) {
    return PrivateFd{
        [fd] { return adopt(fcntl(fd, F_DUPFD_CLOEXEC, 0), "cannot duplicate an fd"); }};
}

// The writer's own mapping of a memfd stays writable under this seal. CUDA has no read-only export,
// so the reader itself maps device memory read-only.
PrivateFd open_read_only(const Memory &memory) {
    if (memory.on_device) {
        return PrivateFd{[&] { return memory.on_device->export_fd(); }};
    }
    if (memory.backend == GPUBUF_BACKEND_MODULE) {
        return PrivateFd{[&] { return export_range(memory, 0, memory.mapping.size(), true); }};
    }
    const int fd = memory.fd.get();
    if ((fcntl(fd, F_GET_SEALS) & F_SEAL_SEAL) == 0) {
        checked(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL),
                "cannot seal the frames against writing");
    }
    return duplicate(fd);
}

Offer offer_of(const Writer &writer) {
    const RingMemory &ring = *writer.memory();
    const Memory &memory = ring.buffer->memory();
    return {.slot_count = ring.control.slot_count(),
            .stride = ring.stride,
            .segment_size = memory.segment_size,
            .mapped_size = memory.on_device ? memory.on_device->size() : memory.mapping.size(),
            .id = memory.id,
            .backend = memory.backend,
            .node = memory.node,
            .format = ring.format,
            .pace = ring.pace,
            .meta_size = ring.metadata.capacity(),
            .gpu = memory.on_device ? cuda::uuid_of(memory.on_device->gpu()) : cuda::Uuid{},
            .progress = ring.progress};
}

// Returns false, which ends the connection.
bool refuse(int socket, Verdict::Code code) noexcept {
    const Reply reply{.verdict = {.code = code}};
    send_bytes(socket, &reply, sizeof reply);
    return false;
}

// Empty if no connection is waiting.
PrivateFd accept_socket(int listener) {
    return PrivateFd{[listener] {
        const int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        return fd < 0 && errno == EAGAIN ? Fd{} : adopt(fd, "cannot accept a reader");
    }};
}

uint64_t inode_of(int socket) {
    struct stat file {};
    checked(fstat(socket, &file), "cannot find the socket");
    return file.st_ino;
}

// Anyone can take an abstract name, and a sandbox can forbid them. The ring is then not listed, but
// it can still be read, and asked about by its path.
PrivateFd listen_for_queries(uint64_t id) {
    PrivateFd socket = make_socket();
    if (try_bind(socket, query_address(id)) != 0 || listen(socket.get(), SOMAXCONN) != 0) {
        return {};
    }
    return socket;
}

} // namespace

Server::Server(Writer &writer, const std::string &path, const char *group)
    : writer_{writer}, listener_{path, group}, id_{inode_of(listener_.fd())},
      query_listener_{listen_for_queries(id_)}, offer_{offer_of(writer)},
      frames_{open_read_only(writer.slots().buffer().memory())},
      metadata_{offer_.meta_size != 0 ? open_read_only(writer.memory()->metadata.memory())
                                      : PrivateFd{}},
      spare_{duplicate(stopping_.fd())}, thread_{"gpubuf-share", [this] { run(); }} {}

Server::~Server() {
    stopping_.raise();
    thread_.join();
    for (const Connection &connection : connections_) {
        if (connection.reader_id) {
            writer_.leave(*connection.reader_id, Writer::Parting::dismissed);
        }
    }
}

void Server::report(gpubuf_ring_report &report) const noexcept {
    writer_.report(report);
    report.id = id_;
    listener_.path().copy(report.path, sizeof report.path - 1);
}

void Server::run() noexcept {
    while (!stopping_.raised()) {
        try {
            serve_once();
        } catch (const std::exception &) {
            pollfd stop{stopping_.fd(), POLLIN, 0};
            poll_until({&stop, 1}, Deadline{GPUBUF_FOREVER}.within(pause_when_short));
        }
    }
}

void Server::serve_once() {
    std::vector<pollfd> fds{{stopping_.fd(), POLLIN, 0},
                            {listener_.fd(), POLLIN, 0},
                            {query_listener_.get(), POLLIN, 0}};
    for (const Connection &connection : connections_) {
        // Only a hang-up counts once a reader has joined: until then the reader may still use its
        // slots.
        fds.push_back({connection.fd, static_cast<short>(connection.reader_id ? 0 : POLLIN), 0});
    }
    poll_until(fds, Deadline{GPUBUF_FOREVER});

    // Oldest first, so that an ID that has come free is there for a reader who asks just after.
    auto polled = fds.begin() + 3;
    for (auto connection = connections_.begin(); connection != connections_.end(); ++polled) {
        const bool keep = polled->revents == 0 || advance(*connection);
        connection = keep ? std::next(connection) : connections_.erase(connection);
    }
    for (const pollfd &listener : {fds[1], fds[2]}) {
        if (listener.revents != 0 && listener.fd >= 0) {
            accept_one(listener.fd);
        }
    }
}

void Server::accept_one(int listener) {
    PrivateFd socket;
    try {
        if (!spare_) {
            spare_ = duplicate(stopping_.fd());
        }
        socket = accept_socket(listener);
    } catch (const Error &) {
        spare_ = {};
        refuse(accept_socket(listener).get(), Verdict::out_of_fds);
    }
    if (!socket) {
        return;
    }
    const int fd = socket.get();
    if (!listener_.admits(fd)) {
        refuse(fd, Verdict::not_allowed);
        return;
    }

    const auto in_handshake = [](const Connection &connection) { return !connection.reader_id; };
    if (std::ranges::count_if(connections_, in_handshake) == max_handshakes) {
        connections_.erase(std::ranges::find_if(connections_, in_handshake));
    }
    connections_.push_back({std::move(socket), fd, listener == listener_.fd()});
}

// Each of these returns whether to keep the connection.
bool Server::advance(Connection &connection) {
    if (connection.reader_id) {
        writer_.leave(*connection.reader_id);
        return false;
    }
    return connection.offered ? answer_join(connection) : answer_hello(connection);
}

bool Server::answer_hello(Connection &connection) {
    Hello hello{0, 0};
    const auto received = receive_bytes(connection.fd, &hello, sizeof hello);
    if (!received) {
        return true;
    }
    const bool is_query = hello.magic == Query::query_magic;
    if (received->length != sizeof hello || (hello.magic != protocol_magic && !is_query) ||
        hello.version != protocol_version) {
        return refuse(connection.fd, Verdict::wrong_version);
    }
    if (is_query) {
        QueryReply reply;
        report(reply.report);
        send_bytes(connection.fd, &reply, sizeof reply);
        return false;
    }
    if (!connection.may_join) {
        return refuse(connection.fd, Verdict::not_allowed);
    }

    connection.offered = true;
    const std::array fds{frames_.get(), writer_.control_fd().get(), metadata_.get()};
    const int error = send_bytes(connection.fd, &offer_, sizeof offer_,
                                 std::span<const int>{fds}.first(metadata_ ? 3 : 2));
    return error == ETOOMANYREFS ? refuse(connection.fd, Verdict::out_of_fds) : error == 0;
}

bool Server::answer_join(Connection &connection) {
    Join request;
    const auto received = receive_bytes(connection.fd, &request, sizeof request);
    if (!received) {
        return true;
    }
    if (received->length != sizeof request || request.mode > GPUBUF_READ_LATEST ||
        request.audience > Audience::early) {
        return false;
    }
    request.name.back() = request.group.back() = '\0';

    const auto welcome = [&connection](const Admission &admission) {
        const Reply reply{.admission = admission};
        send_bytes(connection.fd, &reply, sizeof reply);
        connection.reader_id = static_cast<size_t>(admission.reader_id);
    };
    const pid_t pid = peer_of(connection.fd).value_or(ucred{}).pid;
    const Verdict::Code code = writer_.join({request, pid}, connection.socket, welcome);
    return code == Verdict::accepted || refuse(connection.fd, code);
}

} // namespace gpubuf::impl
