// SPDX-License-Identifier: MIT
// Threads of several processes and users race on the same open files. In each round a process is
// killed and the card is unbound; then all rest, and the module's books must match what they hold.
// The seed fixes each thread's choices, but not how the threads interleave.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include <sys/stat.h>
#include <sys/wait.h>

#include "../kmod/importer/importer.h"
#include "../kmod/pin/pin.h"
#include "worker.hpp"

using namespace test;

namespace {

constexpr std::array<uid_t, 4> user_of_process{0, 0, 1000, 1001};
constexpr size_t threads_in_a_process = 3, shared_files = 6;

struct Shared {
    std::atomic<bool> is_running{false};
    std::atomic<uint64_t> last_operation{0};
    Progress progress;
    std::array<std::array<Desk, threads_in_a_process>, user_of_process.size()> desks;
};

void nap() {
    usleep(20'000);
}

class Race {
public:
    Race() {
        for (size_t count = 0; count < shared_files; ++count) {
            files_.push_back(open_device());
            auto first = described_request(page, 1, 0); // from now on, mmap() does not allocate
            assert_int_equal(try_alloc(files_.back(), first), 0);
        }
        for (size_t process = 0; process < pids_.size(); ++process) {
            start(process);
        }
    }

    ~Race() {
        for (size_t process = 0; process < pids_.size(); ++process) {
            stop(process);
        }
    }

    void run_round(uint64_t length) {
        const uint64_t first = progress().operations;
        shared_.last_operation = first + length;
        shared_.is_running = true;
        wait_for_operation(first + random_.below(length));
        const size_t victim = random_.below(pids_.size());
        stop(victim);
        start(victim);
        rebind_card();
        wait_for_operation(first + length);

        shared_.is_running = false;
        wait_until([this] { return all_desks_are(true); });
        std::string difference;
        // What a killed process leaves can take a moment to go.
        if (!eventually([&] { return (difference = audit()).empty(); }, 60)) {
            fail_msg("%s", difference.c_str());
        }
    }

    const Progress &progress() const { return shared_.progress; }

private:
    void work(Desk &desk, uint64_t seed) {
        Worker worker{files_, desk, shared_.progress, seed};
        for (;; nap()) {
            if (shared_.is_running) {
                desk.is_resting = false;
                while (progress().operations < shared_.last_operation) {
                    worker.do_one_operation();
                }
            } else if (!desk.is_resting) {
                worker.take_stock();
                desk.is_resting = true;
            }
        }
    }

    void start(size_t process) {
        auto &desks = shared_.desks[process];
        for (Desk &desk : desks) {
            desk.holds = {};
            desk.is_resting = false;
        }
        const uint64_t seed = random_.any();
        pids_[process] = fork();
        assert_return_code(pids_[process], errno);
        if (pids_[process] == 0) {
            become(user_of_process[process], getgid()); // the device's group
            for (size_t thread = 1; thread < desks.size(); ++thread) {
                std::thread{&Race::work, this, std::ref(desks[thread]), seed + thread}.detach();
            }
            work(desks[0], seed);
        }
    }

    void stop(size_t process) {
        int status = 0;
        assert_return_code(kill(pids_[process], SIGKILL), errno);
        assert_int_equal(waitpid(pids_[process], &status, 0), pids_[process]);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }

    // Every worker is then sure to take stock afterwards.
    void rebind_card() {
        wait_until([this] { return all_desks_are(false); });
        unbind(wide_card);
        write_file("/sys/bus/pci/drivers_probe", wide_card);
    }

    bool all_desks_are(bool resting) const {
        return std::ranges::all_of(shared_.desks, [resting](const auto &desks) {
            return std::ranges::all_of(
                desks, [resting](const Desk &desk) { return desk.is_resting == resting; });
        });
    }

    void wait_until(const std::function<bool()> &condition) const {
        for (; !condition(); nap()) {
            assert_int_equal(waitpid(-1, nullptr, WNOHANG), 0); // else a worker has failed
        }
    }

    void wait_for_operation(uint64_t number) const {
        wait_until([this, number] { return progress().operations >= number; });
    }

    std::string audit() const {
        Books books;
        for (const Fd &file : files_) {
            books.add(facts_of(file), false);
        }
        for (const auto &desks : shared_.desks) {
            for (const Desk &desk : desks) {
                for (const Hold &hold : desk.holds) {
                    books.add(hold.buffer, hold.kind == Kind::pin);
                }
            }
        }
        reap_lingering();
        return books.difference({0, 1000, 1001});
    }

    Mapping memory_{sizeof(Shared)};
    Shared &shared_ = *new (memory_.data()) Shared;
    Random random_{chosen_seed()};
    std::vector<Fd> files_;
    std::array<pid_t, user_of_process.size()> pids_{};
};

void assert_survives_race(uint64_t rounds, uint64_t round_length) {
    // The reserve has room for one large buffer, and the cap for few, so that both run out.
    const Reloaded module{"reserve=8M user_max_percent=1"};
    bind_driver(wide_card);
    open_pin_device();
    open_importer();
    for (const char *node : {PIN_DEVICE_PATH, IMPORTER_DEVICE_PATH}) {
        assert_return_code(chmod(node, 0660), errno);
    }
    {
        Race race;
        for (uint64_t round = 0; round < rounds; ++round) {
            allow_seconds(300);
            race.run_round(round_length);
        }
        std::string report = std::to_string(race.progress().operations) + " operations, " +
                             std::to_string(rounds) + " kills and audits; succeeded:";
        for (size_t index = 0; index < operation_names.size(); ++index) {
            const uint64_t count = race.progress().succeeded[index];
            report +=
                (index == 0 ? " " : ", ") + std::to_string(count) + " " + operation_names[index];
            assert_int_not_equal(count, 0);
        }
        std::printf("# %s\n", report.c_str());
    }
    assert_module_is_idle();
}

} // namespace

TEST(brief_race_keeps_contents_and_charges) {
    assert_survives_race(4, 750);
}

TEST(medium_race_keeps_contents_and_charges) {
    assert_survives_race(15, 1000);
}

TEST(long_race_keeps_contents_and_charges) {
    assert_survives_race(100, 1000);
}
