// SPDX-License-Identifier: MIT
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <thread>
#include <vector>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.hpp"
#include "kernel.hpp"

namespace test {
namespace {

constexpr int skipped_status = 77;
constexpr unsigned default_seconds = 120;

struct Case {
    std::string name;
    std::function<void()> body;
};

std::vector<Case> &cases() {
    static std::vector<Case> all;
    return all;
}

#ifdef UNDER_ADDRESS_SANITIZER
// Clang 14's AddressSanitizer does not make its locks safe for fork(), so a child would hang on
// one that another thread held. Threads that are asleep hold none.
void let_other_threads_settle() {
    const auto is_another_busy = [](const std::filesystem::path &task) {
        std::string line;
        std::getline(std::ifstream{task / "stat"}, line);
        return task.filename() != std::to_string(gettid()) && line.find(") S ") == line.npos;
    };
    eventually(
        [&] {
            const std::filesystem::directory_iterator tasks{"/proc/self/task"};
            return std::none_of(begin(tasks), end(tasks), is_another_busy);
        },
        1);
}

const int settles_before_fork = pthread_atfork(let_other_threads_settle, nullptr, nullptr);
#endif

// A filter is part of a name. One that starts with - leaves those tests out.
bool is_selected(std::string_view name, std::span<char *> filters) {
    bool any_wanted = false;
    bool wanted = false;
    for (const std::string_view filter : filters) {
        if (!filter.starts_with('-')) {
            any_wanted = true;
            wanted |= name.find(filter) != name.npos;
        } else if (name.find(filter.substr(1)) != name.npos) {
            return false;
        }
    }
    return wanted || !any_wanted;
}

// A failed assertion in the child must abort it, not jump back into the parent's test loop.
[[noreturn]] void run_as_child(const std::function<void()> &body) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (const int caught_by_cmocka : {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS}) {
        std::signal(caught_by_cmocka, SIG_DFL);
    }
    allow_seconds(default_seconds);
    try {
        body();
    } catch (const std::exception &error) {
        std::fprintf(stderr, "uncaught exception: %s\n", error.what());
        std::abort();
    }
    std::exit(0);
}

int wait_for(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

pid_t start(const std::function<void()> &body) {
    std::fflush(nullptr);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        run_as_child(body);
    }
    return child;
}

void assert_ended_well(int status) {
    if (WIFSIGNALED(status)) {
        fail_msg("%s", WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status)));
    }
    assert_int_equal(WEXITSTATUS(status), 0);
}

void run_case(void **state) {
    const pid_t child = start([state] {
        setpgid(0, 0);
        static_cast<const Case *>(*state)->body();
    });
    const int status = wait_for(child);
    kill(-child, SIGKILL); // whatever a failed test left running
    if (WIFEXITED(status) && WEXITSTATUS(status) == skipped_status) {
        skip();
    }
    assert_ended_well(status);
}

} // namespace

Register::Register(std::string name, std::function<void()> body) noexcept {
    cases().push_back({std::move(name), std::move(body)});
}

void skip_because(const std::string &reason) {
    std::printf("# skipping: %s\n", reason.c_str());
    std::fflush(nullptr);
    std::quick_exit(skipped_status);
}

void allow_seconds(unsigned seconds) {
    alarm(is_debug_kernel() ? 10 * seconds : seconds);
}

void in_child(const std::function<void()> &body) {
    assert_ended_well(wait_for(start([&body] {
        body();
        std::fflush(nullptr);
        std::quick_exit(0);
    })));
}

bool eventually(const std::function<bool()> &condition, int seconds) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{seconds};
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds{2});
    }
    return true;
}

void assert_contains(std::string_view text, std::string_view part) {
    if (text.find(part) == std::string_view::npos) {
        fail_msg("\"%s\" lacks \"%s\"", std::string{text}.c_str(), std::string{part}.c_str());
    }
}

void assert_error(gpubuf_status code, std::string_view part, const std::function<void()> &body) {
    try {
        body();
    } catch (const gpubuf::Error &error) {
        if (error.code() != code) {
            fail_msg("expected error %d, got %d: %s", code, error.code(), error.what());
        }
        assert_contains(error.what(), part);
        return;
    }
    fail_msg("expected error %d (%s), got none", code, std::string{part}.c_str());
}

} // namespace test

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::span filters{argv + 1, static_cast<size_t>(argc - 1)};
    for (std::string_view filter : filters) {
        filter.remove_prefix(filter.starts_with('-') ? 1 : 0);
        if (std::ranges::none_of(test::cases(), [filter](const test::Case &one) {
                return one.name.find(filter) != std::string::npos;
            })) {
            std::fprintf(stderr, "no test's name contains \"%s\"\n", filter.data());
            return 2;
        }
    }
    std::vector<CMUnitTest> selected;
    for (auto &one : test::cases()) {
        if (test::is_selected(one.name, filters)) {
            selected.push_back({one.name.c_str(), test::run_case, nullptr, nullptr, &one});
        }
    }
    if (selected.empty()) {
        std::fputs("the filters leave no test\n", stderr);
        return 2;
    }
    const int failures = _cmocka_run_group_tests(program_invocation_short_name, selected.data(),
                                                 selected.size(), nullptr, nullptr);
    return failures == 0 ? 0 : 1;
}
