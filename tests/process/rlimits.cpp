// SPDX-License-Identifier: MIT
// Under any rlimit, each call succeeds or names the limit.
#include <random>

#include <sys/prctl.h>

#include "cycle.hpp"

using namespace gpubuf;
using namespace test;

namespace {

struct Limit {
    int resource;
    const char *name;
    std::function<rlim_t(std::mt19937_64 &)> value;
    int rounds; // for each step of the cycle
};

// Small numbers are as likely as large ones.
rlim_t up_to(std::mt19937_64 &dice, unsigned bits) {
    return dice() % (rlim_t{1} << dice() % (bits + 1));
}

auto more_than(const char *field) {
    return [field](auto &dice) {
        return number_after(read_file("/proc/self/status"), field) * KiB + up_to(dice, 26);
    };
}

rlim_t zero(std::mt19937_64 & /*dice*/) {
    return 0;
}

const std::vector<Limit> &all_limits() {
    static const std::vector<Limit> limits{
        {RLIMIT_NOFILE, "ulimit -n", [](auto &dice) { return dice() % 24; }, 6},
        {RLIMIT_AS, "ulimit -v", more_than("VmSize:"), 6},
        {RLIMIT_DATA, "ulimit -d", more_than("VmData:"), 4},
        {RLIMIT_FSIZE, "ulimit -f", [](auto &dice) { return up_to(dice, 25); }, 2},
        {RLIMIT_NPROC, "ulimit -u", [](auto &dice) { return dice() % 4; }, 2},
        {RLIMIT_MEMLOCK, "ulimit -l", [](auto &dice) { return up_to(dice, 25); }, 1},
        {RLIMIT_STACK, "ulimit -s", [](auto &dice) { return 256 * KiB + up_to(dice, 20); }, 1},
        {RLIMIT_CPU, "", [](auto &) { return 5; }, 1},
        {RLIMIT_RTTIME, "", [](auto &) { return 1000; }, 1},
        {RLIMIT_CORE, "", zero, 1},
        {RLIMIT_LOCKS, "", zero, 1},
        {RLIMIT_MSGQUEUE, "", zero, 1},
        {RLIMIT_NICE, "", zero, 1},
        {RLIMIT_RSS, "", zero, 1},
        {RLIMIT_RTPRIO, "", zero, 1},
        {RLIMIT_SIGPENDING, "", zero, 1},
    };
    return limits;
}

/// Lowers the soft limit for a scope.
class Lowered {
public:
    Lowered(int resource, rlim_t value) : resource_{resource} {
        assert_return_code(getrlimit(resource, &before_), errno);
        const rlimit lower{std::min(value, before_.rlim_max), before_.rlim_max};
        assert_return_code(setrlimit(resource, &lower), errno);
    }

    ~Lowered() { setrlimit(resource_, &before_); }

private:
    int resource_;
    rlimit before_{};
};

void assert_idle() {
    const clock_t before = clock();
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
    assert_in_range(clock() - before, 0, CLOCKS_PER_SEC / 20);
}

// Returns whether the limit stopped the cycle.
bool run_under(const Limit &limit, size_t step, rlim_t value, const std::string &path) {
    std::array<char, 1024> message{};
    {
        Cycle cycle{path};
        cycle.run_to(step);
        const Lowered lowered{limit.resource, value};
        try {
            cycle.run_to();
        } catch (const Error &error) {
            std::string_view{error.what()}.copy(message.data(), message.size() - 1);
        } catch (const std::bad_alloc &) { // in this program's own code
            std::string_view{limit.name}.copy(message.data(), message.size() - 1);
        }
    }
    if (message[0] != '\0') {
        assert_true(limit.name[0] != '\0');
        assert_contains(message.data(), limit.name);
    }
    return message[0] != '\0';
}

// Root is exempt from some limits.
void become_an_ordinary_user() {
    if (geteuid() == 0) {
        become(54321);
        prctl(PR_SET_DUMPABLE, 1); // or /proc/self stays root's
    }
}

} // namespace

TEST(every_rlimit_lowered_at_every_step_gives_success_or_its_name) {
    allow_seconds(600);
    become_an_ordinary_user();
    const char *given = std::getenv("GPUBUF_SEED");
    const uint64_t seed = given != nullptr && *given != '\0' ? std::stoull(given) : 1;
    const SocketPath path;

    uint64_t round_seed = seed << 32;
    for (const Limit &limit : all_limits()) {
        const SharedCount refusals;
        for (size_t round = 0; round < limit.rounds * Cycle::step_count; ++round) {
            in_child([&, round_seed = ++round_seed] {
                allow_seconds(30);
                std::mt19937_64 dice{round_seed};
                const size_t step = round % Cycle::step_count;
                const Resources before;
                const rlim_t value = limit.value(dice);
                *refusals += run_under(limit, step, value, path) ? 1 : 0;
                before.assert_unchanged();
                assert_int_not_equal(access(path.c_str(), F_OK), 0);
            });
        }
        if (limit.rounds > 1) {
            assert_int_not_equal(*refusals, 0);
        }
    }
}

TEST(with_no_fds_left_a_shared_ring_idles_and_notices_a_reader_leave) {
    const SocketPath path;
    Ring ring = make_ring();
    ring.share(path);
    std::array readers{std::optional{Reader{path}}, std::optional{Reader{path}}};
    const Lowered none{RLIMIT_NOFILE, 0};
    readers[0].reset(); // wakes the writer's thread, whose next poll is refused
    wait_for_readers(ring, 1);
    assert_idle();
    publish(ring);
    expect(*readers[1], 0);
    readers[1].reset();
    wait_for_readers(ring, 0);
}

TEST(whichever_side_is_out_of_fds_is_named) {
    const SocketPath path;
    const Ring ring = make_ring();
    ring.share(path);
    const auto next_fd = [] { return static_cast<rlim_t>(int{Fd{dup(0)}}); };
    // Now, because later the writer may still have an earlier reader's socket open.
    const rlim_t writers_fds = next_fd();
    for (const rlim_t spare : {0, 1, 2}) {
        in_child([&] {
            const Lowered few{RLIMIT_NOFILE, next_fd() + spare};
            assert_error(GPUBUF_ERROR_SYSTEM, "this process may open", [&] { Reader{path}; });
        });
    }

    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    {
        const Lowered full{RLIMIT_NOFILE, writers_fds};
        for (int again = 0; again < 2; ++again) {
            in_child([&] {
                setrlimit(RLIMIT_NOFILE, &usual);
                assert_error(GPUBUF_ERROR_LIMIT, "the writer's ulimit -n", [&] { Reader{path}; });
            });
        }
    }
    assert_int_equal(Reader{path}.stats().published, 0);
}

TEST(a_buffer_that_the_lock_limit_refuses_leaves_nothing_locked) {
    become_an_ordinary_user();
    const Lowered little{RLIMIT_MEMLOCK, 7 * MiB};
    assert_return_code(mlockall(MCL_FUTURE), errno);
    for (int round = 0; round < 3; ++round) {
        assert_error(GPUBUF_ERROR_LIMIT, "ulimit -l", [] { Buffer{8 * MiB}; });
        assert_int_equal(Buffer(4 * MiB, {.backend = Backend::pages}).size(), 4 * MiB);
    }
}

TEST(locked_memory_names_its_limit) {
    become_an_ordinary_user();
    const Lowered little{RLIMIT_MEMLOCK, MiB};
    assert_return_code(mlockall(MCL_FUTURE), errno);
    assert_error(GPUBUF_ERROR_LIMIT, "ulimit -l", [] { Buffer{8 * MiB}; });
}

// `ulimit -s` at start-up sets this default.
TEST(threads_have_a_stack_however_small_the_default_is) {
    pthread_attr_t tiny;
    pthread_attr_init(&tiny);
    assert_int_equal(pthread_attr_setstacksize(&tiny, PTHREAD_STACK_MIN), 0);
    assert_int_equal(pthread_setattr_default_np(&tiny), 0);
    const SocketPath path;
    const Ring ring = make_ring();
    const uint64_t before = number_after(read_file("/proc/self/status"), "VmData:");
    ring.share(path);
    assert_true(number_after(read_file("/proc/self/status"), "VmData:") - before >= MiB / KiB);
}
