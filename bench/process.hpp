// SPDX-License-Identifier: MIT
// A forked process that does not outlive the benchmark.
#pragma once

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <system_error>
#include <utility>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace bench {

class Process {
public:
    /// The child ends by exit(), so that libraries can sign off.
    explicit Process(const std::function<void()> &body) {
        std::fflush(nullptr);
        pid_ = fork();
        if (pid_ < 0) {
            throw std::system_error{errno, std::generic_category(), "cannot fork"};
        }
        if (pid_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGTERM);
            try {
                body();
            } catch (const std::exception &error) {
                std::fprintf(stderr, "gpubuf-bench: %s\n", error.what());
                _exit(1);
            }
            std::exit(0);
        }
    }

    Process(Process &&other) noexcept : pid_{std::exchange(other.pid_, 0)} {}

    ~Process() {
        if (pid_ != 0) {
            kill(pid_, SIGTERM);
            succeeded();
        }
    }

    [[nodiscard]] pid_t id() const noexcept { return pid_; }

    /// Waits for it.
    bool succeeded() {
        int status = 1;
        waitpid(std::exchange(pid_, 0), &status, 0);
        return status == 0;
    }

private:
    pid_t pid_;
};

} // namespace bench
