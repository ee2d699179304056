// SPDX-License-Identifier: MIT
#include "network/listener.hpp"

#include <sys/eventfd.h>

namespace gpubuf::network {
namespace {

Fd make_eventfd() {
    return Fd{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an eventfd")};
}

} // namespace

Listener::Listener(const LinkOptions &options, const Host &host) try
    : host_{host}, challenger_{Key::read(options.key)},
      address_{Address::resolve(options.address).front()}, info_{find_route(options.provider,
                                                                            address_,
                                                                            Role::listens)},
      fabric_{*info_}, endpoint_{make<fid_pep>("bind", fi_passive_ep, fabric_.get(), info_.get())},
      has_news_{make_eventfd()}, must_end_{make_eventfd()} {
    require(fi_pep_bind(endpoint_.get(), fabric_.events(), 0), "bind the event queue");
    require(fi_listen(endpoint_.get()), "listen");
    if (options.provider == "tcp") {
        strangers_.emplace(address_.port);
    }
    thread_ = std::thread{[this] { run(); }};
} catch (const LinkLost &error) {
    fail(GPUBUF_ERROR_SYSTEM, "cannot receive on ", quote(options.address), ": ", error.what());
}

Listener::~Listener() {
    eventfd_write(must_end_.get(), 1);
    thread_.join();
}

Caller Listener::next() {
    for (eventfd_t count = 0;; eventfd_read(has_news_.get(), &count)) {
        {
            const std::lock_guard lock{mutex_};
            if (failure_) {
                std::rethrow_exception(failure_);
            }
            is_busy_ = caller_.has_value();
            if (auto caller = std::exchange(caller_, std::nullopt)) {
                return std::move(*caller);
            }
        }
        sleep_on(std::array{has_news_.get()}, host_.stop_fd, 1h);
    }
}

void Listener::run() noexcept {
    try {
        for (;; fabric_.wait(-1, must_end_.get(), 500ms)) {
            if (auto event = fabric_.next_event(); event && event->info) {
                answer(std::move(*event));
            }
            if (strangers_) {
                strangers_->limit(admitted_);
            }
        }
    } catch (const Stopped &) { // NOLINT(bugprone-empty-catch): it is the normal end
    } catch (...) {
        const std::lock_guard lock{mutex_};
        failure_ = std::current_exception();
        eventfd_write(has_news_.get(), 1);
    }
}

void Listener::answer(Event request) {
    const Address peer = Address::of(request.info->dest_addr, request.info->dest_addrlen);
    std::unique_lock lock{mutex_};
    const Answer answer = challenger_.answer(request.data, is_busy_);
    if (answer.verdict == Answer::admitted) {
        is_busy_ = true;
        caller_ = {std::move(request.info), admitted_ = peer, answer};
        eventfd_write(has_news_.get(), 1);
        return;
    }
    lock.unlock();
    if (answer.verdict == Answer::wrong_key && Clock::now() >= quiet_until_) {
        quiet_until_ = Clock::now() + 10s;
        host_.note("refused " + peer.host + ", which has the wrong key");
    }
    fi_reject(endpoint_.get(), request.info->handle, &answer, sizeof answer);
}

} // namespace gpubuf::network
