// SPDX-License-Identifier: MIT
#include "private_fd.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include <pthread.h>

namespace gpubuf::impl {
namespace {

std::mutex list_mutex;      // held across fork()
std::vector<int> *open_fds; // never destroyed: handles may outlive static destructors

bool inherited_handlers;

void close_in_child() {
    inherited_handlers = true;
    std::ranges::for_each(*open_fds, close);
    open_fds->clear();
    list_mutex.unlock();
}

// A child that was forked halfway through this runs it again.
void watch_forks() {
    if (inherited_handlers) {
        return;
    }
    open_fds = new std::vector<int>;
    pthread_atfork([] { list_mutex.lock(); }, [] { list_mutex.unlock(); }, close_in_child);
}

} // namespace

PrivateFd::PrivateFd(const std::function<Fd()> &open) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    const std::lock_guard lock{list_mutex};
    Fd fd = open();
    if (fd) {
        open_fds->push_back(fd.get());
        fd_ = std::move(fd);
    }
}

PrivateFd::~PrivateFd() {
    if (origin_.forked()) {
        (void)fd_.release(); // the number may be someone else's by now
    } else if (fd_) {
        const std::lock_guard lock{list_mutex};
        std::erase(*open_fds, fd_.get());
        fd_ = {};
    }
}

} // namespace gpubuf::impl
