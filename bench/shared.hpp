// SPDX-License-Identifier: MIT
// Memory that the benchmark shares with another run of itself.
#pragma once

#include "process.hpp"

#include <fd.hpp>
#include <gpubuf/gpubuf.hpp>

#include <filesystem>

#include <sys/mman.h>

namespace bench {

/// A T that both processes and both of their GPU contexts reach. It starts as zeros.
template <class T> class Shared {
public:
    /// The file, which a helper inherits.
    static gpubuf::impl::Fd make_file() {
        gpubuf::impl::Fd file{memfd_create("shared", 0)};
        if (ftruncate(file.get(), sizeof(T)) != 0) {
            throw std::system_error{errno, std::generic_category(), "cannot make shared memory"};
        }
        return file;
    }

    explicit Shared(int fd)
        : host_{static_cast<T *>(
              mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0))},
          buffer_{gpubuf::Buffer::wrap(host_.get(), sizeof(T), 0)} {}

    T *operator->() const noexcept { return host_.get(); }

    [[nodiscard]] std::byte *device(size_t offset) const { return device_ + offset; }

private:
    struct Unmap {
        void operator()(T *host) const noexcept { munmap(host, sizeof *host); }
    };

    std::unique_ptr<T, Unmap> host_;
    gpubuf::Buffer buffer_;
    std::byte *device_ = buffer_.device<std::byte>();
};

inline std::string socket_of(pid_t benchmark, size_t ring) {
    return std::filesystem::temp_directory_path() /
           ("gpubuf-bench-" + std::to_string(benchmark) + "-" + std::to_string(ring));
}

/// CUDA cannot be used after a fork, so the child runs this program again.
inline Process start_helper(const char *name, int fd) {
    return Process{[name, number = std::to_string(fd)] {
        execl("/proc/self/exe", "gpubuf-bench", "--helper", name, number.c_str(), nullptr);
        throw std::system_error{errno, std::generic_category(), "cannot start a helper process"};
    }};
}

} // namespace bench
