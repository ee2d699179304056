// SPDX-License-Identifier: MIT
// iceoryx 2.0, through its C binding, with a daemon of its own unless one is running.
#include "channel.hpp"

#ifndef HAVE_ICEORYX

std::unique_ptr<bench::Channel> bench::make_iceoryx_channel(bool /*spin*/) {
    return nullptr;
}

#else

#include "measure.hpp"
#include "process.hpp"

#include <fcntl.h>

extern "C" {
#include <iceoryx_binding_c/log.h>
#include <iceoryx_binding_c/publisher.h>
#include <iceoryx_binding_c/runtime.h>
#include <iceoryx_binding_c/subscriber.h>
#include <iceoryx_binding_c/wait_set.h>
}

namespace bench {
namespace {

class IceoryxChannel final : public Channel {
public:
    explicit IceoryxChannel(bool spin) : spin_{spin} {}

    [[nodiscard]] std::string name() const override { return "iceoryx"; }

    Sender open_sender() override {
        start_runtime();
        iox_pub_t publisher = iox_pub_init(&publisher_, "gpubuf", "bench", "stamp", nullptr);
        iox_pub_offer(publisher);
        return {[this, publisher] {
                    require(iox_pub_loan_chunk(publisher, &chunk_, sizeof(int64_t)) ==
                                AllocationResult_SUCCESS,
                            "a loan from iceoryx");
                },
                [this, publisher](int64_t stamp) {
                    *static_cast<int64_t *>(chunk_) = stamp;
                    iox_pub_publish_chunk(publisher, chunk_);
                }};
    }

    Receiver open_receiver(size_t /*reader*/) override {
        start_runtime();
        iox_sub_t subscriber = iox_sub_init(&subscriber_, "gpubuf", "bench", "stamp", nullptr);
        while (iox_sub_get_subscription_state(subscriber) != SubscribeState_SUBSCRIBED) {
            usleep(1000);
        }
        iox_ws_t waiter = spin_ ? nullptr : iox_ws_init(&waiter_);
        if (waiter != nullptr) {
            iox_ws_attach_subscriber_state(waiter, subscriber, SubscriberState_HAS_DATA, 0,
                                           nullptr);
        }
        return [subscriber, waiter] {
            const void *chunk = nullptr;
            while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS) {
                iox_notification_info_t event = nullptr;
                uint64_t missed = 0;
                if (waiter != nullptr) {
                    iox_ws_wait(waiter, &event, 1, &missed);
                }
            }
            const int64_t stamp = *static_cast<const int64_t *>(chunk);
            const int64_t age = now_ns() - stamp;
            iox_sub_release_chunk(subscriber, chunk);
            return age;
        };
    }

private:
    static void start_runtime() {
        iox_set_loglevel(Iceoryx_LogLevel_Off);
        iox_runtime_init(("gpubuf-bench-" + std::to_string(getpid())).c_str());
    }

    bool spin_;
    Process daemon_{[] {
        const int nowhere = open("/dev/null", O_WRONLY);
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
        execlp("iox-roudi", "iox-roudi", "--monitoring-mode", "off", nullptr);
    }};
    iox_pub_storage_t publisher_{};
    iox_sub_storage_t subscriber_{};
    iox_ws_storage_t waiter_{};
    void *chunk_ = nullptr;
};

} // namespace

std::unique_ptr<Channel> make_iceoryx_channel(bool spin) {
    Process probe{[] { execlp("sh", "sh", "-c", "command -v iox-roudi >/dev/null", nullptr); }};
    return probe.succeeded() ? std::make_unique<IceoryxChannel>(spin) : nullptr;
}

} // namespace bench

#endif
