// SPDX-License-Identifier: MIT
#include "ring/socket/query.hpp"

#include "base/error.hpp"
#include "os/procfs.hpp"
#include "ring/socket/dial.hpp"
#include "ring/socket/offer.hpp"

#include <charconv>
#include <map>

namespace gpubuf::impl {
namespace {

constexpr std::string_view query_prefix = "gpubuf/ring/";
constexpr std::chrono::seconds report_limit{1};

std::string_view take_word(std::string_view &line) noexcept {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const std::string_view word = line.substr(0, line.find(' '));
    line.remove_prefix(std::min(word.size() + 1, line.size()));
    return word;
}

uint64_t number_or_0(std::string_view text) noexcept {
    uint64_t number = 0;
    return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : 0;
}

// Each ring's ID, with the path that its socket was given.
std::map<uint64_t, std::string> list_rings() {
    const std::string table = read_text("/proc/net/unix");
    if (table.empty()) {
        fail(GPUBUF_ERROR_UNSUPPORTED,
             "cannot find rings without /proc/net/unix; name their sockets");
    }
    const std::string prefix = concat("@", query_prefix);
    std::map<uint64_t, std::string_view> paths;
    std::map<uint64_t, std::string> rings;
    for (std::string_view rest = table; !rest.empty();) {
        std::string_view line = take_line(rest);
        for (int column = 0; column < 6; ++column) { // Num RefCount Protocol Flags Type St
            take_word(line);
        }
        const uint64_t inode = number_or_0(take_word(line));
        paths[inode] = line;
        if (line.starts_with(prefix)) {
            rings[number_or_0(line.substr(prefix.size()))];
        }
    }
    for (auto &[id, path] : rings) {
        path = paths[id];
    }
    return rings;
}

template <size_t size> void terminate(char (&text)[size]) noexcept {
    text[size - 1] = '\0';
}

// `path` is for a writer that does not say.
gpubuf_ring_report query(const PrivateFd &socket, std::string_view path) {
    gpubuf_ring_report report{};
    try {
        report = ask<QueryReply>(socket, Query{}, {report_limit}).report;
    } catch (const Error &failure) {
        if (failure.code() != GPUBUF_ERROR_TIMEOUT) {
            throw;
        }
        path.copy(report.path, sizeof report.path - 1);
        report.flags = GPUBUF_REPORT_NO_ANSWER;
    }
    if (report.reader_count > GPUBUF_MAX_READERS) {
        fail_garbled();
    }
    report.pid = peer_of(socket.get()).value_or(ucred{}).pid;
    terminate(report.path);
    for (gpubuf_reader_info &reader : report.readers) {
        terminate(reader.name);
        terminate(reader.group);
    }
    return report;
}

// A stopped writer cannot say whom it admits, but it would admit its own user and root.
bool would_admit(const PrivateFd &socket) {
    const auto writer = peer_of(socket.get());
    return geteuid() == 0 || (writer && writer->uid == geteuid());
}

} // namespace

sockaddr_un query_address(uint64_t id) {
    return abstract_address(concat(query_prefix, id));
}

gpubuf_ring_report query_at(const std::string &path) {
    try {
        return query(connect_to(socket_address(path)), path);
    } catch (const Error &failure) {
        fail(failure.code(), "cannot ask about the ring at ", quote(path), ": ", failure.what());
    }
}

gpubuf_ring_report query_after(uint64_t id) {
    const auto rings = list_rings();
    for (auto ring = rings.upper_bound(id); ring != rings.end(); ++ring) {
        const PrivateFd socket = make_socket();
        try {
            if (try_connect(socket, query_address(ring->first)) != 0) {
                continue;
            }
            gpubuf_ring_report report = query(socket, ring->second);
            if ((report.flags & GPUBUF_REPORT_NO_ANSWER) == 0 || would_admit(socket)) {
                report.id = ring->first;
                return report;
            }
        } catch (const Error &) {
            continue; // it has just gone, is another user's, or only claims to be a ring
        }
    }
    return {};
}

} // namespace gpubuf::impl
