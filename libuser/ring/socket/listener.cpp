// SPDX-License-Identifier: MIT
#include "ring/socket/listener.hpp"

#include "base/new_fd.hpp"
#include "os/socket.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/socket.h>

namespace gpubuf::impl {
namespace {

using namespace std::chrono_literals;

gid_t find_group(std::string_view name) {
    group entry{};
    group *found = nullptr;
    std::vector<char> storage(1024);
    int status = 0;
    while ((status = getgrnam_r(name.data(), &entry, storage.data(), storage.size(), &found)) ==
           ERANGE) {
        storage.resize(storage.size() * 4);
    }
    if (found != nullptr) {
        return found->gr_gid;
    }
    gid_t number = 0;
    const auto [end, error] = std::from_chars(name.begin(), name.end(), number);
    if (error != std::errc{} || end != name.end() || number == gid_t(-1)) {
        // Some of the C library's sources of groups report a failure as "not found".
        if (is_shortage(status) ||
            (!adopt(open("/", O_PATH | O_CLOEXEC)) && is_shortage(status = errno))) {
            fail_system(status, "cannot look up the group");
        }
        fail(GPUBUF_ERROR_INVALID, "there is no group ", quote(name));
    }
    return number;
}

// A socket looks dead between bind() and listen(), so writers in one folder take turns. Anyone can
// lock a folder, though, so the wait is short, and going on without the lock is allowed.
PrivateFd lock_folder(const std::filesystem::path &folder) {
    PrivateFd fd{[&] { return adopt(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }};
    for (int tries = 0; tries < 500 && fd && flock(fd.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
        if (errno != EWOULDBLOCK) {
            break;
        }
        std::this_thread::sleep_for(2ms);
    }
    return fd;
}

void remove_if_stale(const sockaddr_un &address) {
    struct stat file {};
    if (lstat(address.sun_path, &file) != 0) {
        return;
    }
    if (!S_ISSOCK(file.st_mode)) {
        fail(GPUBUF_ERROR_BUSY,
             "a file that is no socket is there; remove it, or use another path");
    }
    const int error = try_connect(make_socket(), address);
    if (error == EACCES) {
        fail(GPUBUF_ERROR_PERMISSION, "another user's socket is there; use another path");
    }
    if (error == EPERM || error == ENOSYS || is_shortage(error)) {
        fail_system(error, "cannot tell whether the socket there is in use");
    }
    if (error != ECONNREFUSED && error != ENOENT) {
        fail(GPUBUF_ERROR_BUSY, "a running program is using it; stop that, or use another path");
    }
    if (error == ECONNREFUSED) {
        checked(unlink(address.sun_path), "cannot remove the stale socket");
    }
}

// Through an fd, so that a link that has replaced the socket is not followed. fchmodat() does the
// same for AT_SYMLINK_NOFOLLOW, but only since glibc 2.32.
void open_to_group(const std::string &path, const struct stat &socket, gid_t group) {
    const Fd fd =
        adopt(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), "cannot find the socket");
    struct stat file {};
    checked(fstat(fd.get(), &file), "cannot find the socket");
    if (!S_ISSOCK(file.st_mode) || file.st_dev != socket.st_dev || file.st_ino != socket.st_ino) {
        fail(GPUBUF_ERROR_BUSY, "another program has replaced the socket; use another path");
    }
    if (fchownat(fd.get(), "", uid_t(-1), group, AT_EMPTY_PATH) != 0) {
        if (errno == EPERM) {
            fail(GPUBUF_ERROR_PERMISSION, "cannot give the socket to that group: this user is not "
                                          "in it, or a seccomp profile denies fchownat");
        }
        checked(-1, "cannot give the socket to that group");
    }
    checked(chmod(concat("/proc/self/fd/", fd.get()).c_str(), 0660),
            "cannot open the socket to that group, which needs /proc");
}

std::vector<gid_t> groups_of_peer(int connection) {
    socklen_t size = 0;
    getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
    std::vector<gid_t> groups(size / sizeof(gid_t));
    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
        groups.clear();
    }
    return groups;
}

} // namespace

// Delegated to, so that the destructor removes the file if a later step fails.
Listener::Listener(const char *group)
    : group_{group != nullptr ? std::optional{find_group(group)} : std::nullopt},
      socket_{make_socket()} {}

Listener::Listener(const std::string &path, const char *group) : Listener{group} {
    const sockaddr_un address = socket_address(path);
    std::string absolute = std::filesystem::absolute(path);
    const PrivateFd turn = lock_folder(std::filesystem::path{absolute}.parent_path());
    remove_if_stale(address);

    // Linux gives the file the socket's own mode, less the umask.
    checked(fchmod(fd(), S_IRUSR | S_IWUSR), "cannot make the socket private");
    if (const int error = try_bind(socket_, address); error != 0) {
        fail_system(error, "cannot make the socket");
    }
    checked(lstat(path.c_str(), &file_), "cannot find the socket");
    path_ = std::move(absolute);
    checked(listen(fd(), SOMAXCONN), "cannot listen");

    if (group_) {
        open_to_group(path, file_, *group_);
    }
}

Listener::~Listener() {
    struct stat file {};
    if (lstat(path_.c_str(), &file) == 0 && file.st_dev == file_.st_dev &&
        file.st_ino == file_.st_ino) {
        unlink(path_.c_str());
    }
}

bool Listener::admits(int connection) const {
    const auto peer = peer_of(connection);
    return peer && (peer->uid == owner_ || peer->uid == 0 || peer->gid == group_ ||
                    (group_ && std::ranges::count(groups_of_peer(connection), *group_) != 0));
}

} // namespace gpubuf::impl
