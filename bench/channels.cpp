// SPDX-License-Identifier: MIT
#include "channel.hpp"
#include "measure.hpp"

#include <gpubuf/gpubuf.hpp>

#include <atomic>
#include <bit>
#include <climits>
#include <filesystem>
#include <system_error>

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace bench {
namespace {

class RingChannel final : public Channel {
public:
    explicit RingChannel(bool spin) : spin_{spin ? 1000 : 0} {
        if (mkdtemp(folder_.data()) == nullptr) {
            throw std::system_error{errno, std::generic_category(), "cannot make " + folder_};
        }
    }

    ~RingChannel() override {
        std::error_code ignored;
        std::filesystem::remove_all(folder_, ignored);
    }

    [[nodiscard]] std::string name() const override { return "gpubuf"; }

    Sender open_sender() override {
        ring_.emplace(gpubuf::raw_format(4096), 8).share(folder_ + "/ring");
        return {[this] { slot_ = ring_->acquire(); },
                [this](int64_t stamp) { slot_->publish({.timestamp_ns = stamp}); }};
    }

    Receiver open_receiver(size_t /*reader*/) override {
        reader_.emplace(folder_ + "/ring", gpubuf::ReaderOptions{.spin = spin_});
        return [this] {
            const auto frame = reader_->next();
            return now_ns() - frame.value().timestamp_ns();
        };
    }

private:
    std::chrono::milliseconds spin_;
    std::string folder_ = std::filesystem::temp_directory_path() / "gpubuf-bench-XXXXXX";
    std::optional<gpubuf::Ring> ring_;
    std::optional<gpubuf::RingSlot> slot_;
    std::optional<gpubuf::Reader> reader_;
};

// One cache line. A futex is the stamp's low half, which is all that it can wait on.
class WordChannel final : public Channel {
public:
    explicit WordChannel(bool spin) : spin_{spin} {}

    [[nodiscard]] std::string name() const override {
        return spin_ ? "a bare shared word" : "a bare futex";
    }

    Sender open_sender() override {
        return {[] {},
                [this](int64_t stamp) {
                    word_->store(stamp, std::memory_order_release);
                    if (!spin_) {
                        syscall(SYS_futex, word_.get(), FUTEX_WAKE, INT_MAX);
                    }
                }};
    }

    Receiver open_receiver(size_t /*reader*/) override {
        return [this] {
            const int64_t previous = seen_;
            while ((seen_ = word_->load(std::memory_order_acquire)) == previous) {
                if (!spin_) {
                    syscall(SYS_futex, word_.get(), FUTEX_WAIT, uint32_t(previous), nullptr);
                }
            }
            return now_ns() - seen_;
        };
    }

private:
    static_assert(std::endian::native == std::endian::little);

    bool spin_;
    std::shared_ptr<std::atomic<int64_t>> word_ = share<std::atomic<int64_t>>();
    int64_t seen_ = 0;
};

// The stamp travels as the eventfd's count.
class EventfdChannel final : public Channel {
public:
    explicit EventfdChannel(size_t readers) : fds_(readers) {
        std::ranges::generate(fds_, [] { return eventfd(0, EFD_CLOEXEC); });
    }

    ~EventfdChannel() override { std::ranges::for_each(fds_, close); }

    [[nodiscard]] std::string name() const override { return "a bare eventfd for each"; }

    Sender open_sender() override {
        return {[] {},
                [this](int64_t stamp) {
                    for (const int fd : fds_) {
                        eventfd_write(fd, static_cast<eventfd_t>(stamp));
                    }
                }};
    }

    Receiver open_receiver(size_t reader) override {
        return [fd = fds_[reader]] {
            eventfd_t stamp = 0;
            eventfd_read(fd, &stamp);
            return now_ns() - static_cast<int64_t>(stamp);
        };
    }

private:
    std::vector<int> fds_;
};

} // namespace

std::unique_ptr<Channel> make_ring_channel(bool spin) {
    return std::make_unique<RingChannel>(spin);
}

std::unique_ptr<Channel> make_word_channel(bool spin) {
    return std::make_unique<WordChannel>(spin);
}

std::unique_ptr<Channel> make_eventfd_channel(size_t readers) {
    return std::make_unique<EventfdChannel>(readers);
}

std::shared_ptr<void> share_bytes(size_t size) {
    void *bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) {
        throw std::bad_alloc{};
    }
    return {bytes, [size](void *mapped) { munmap(mapped, size); }};
}

} // namespace bench
