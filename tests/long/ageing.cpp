// SPDX-License-Identifier: MIT
#include <cstdio>
#include <cstdlib>

#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "ageing.hpp"
#include "stopwatch.hpp"

namespace test {
namespace {

constexpr const char *disk = "/guest/tmp/aged-disk", *tmpfs = "/guest/tmp/aged-tmpfs";

// Each batch of files is a folder, and comes with one tmpfs file and one anonymous mapping.
constexpr size_t batch = 100;

// An inode and a dentry, which cannot be migrated, and a share of the disk's metadata.
constexpr size_t kernel_bytes_a_file = 2 * KiB;

size_t meminfo(const std::string &key) {
    return number_after(read_file("/proc/meminfo"), key + ":") * KiB;
}

void report(const char *state, const Stopwatch &watch) {
    std::printf("# %s in %.0f s: %zu MiB free, %zu cached, %zu anonymous, %zu slab\n", state,
                watch.seconds(), meminfo("MemFree") / MiB, meminfo("Cached") / MiB,
                meminfo("AnonPages") / MiB, meminfo("Slab") / MiB);
}

std::string path(const std::string &folder, size_t number) {
    return folder + "/" + std::to_string(number);
}

std::string file_path(size_t number) {
    return path(path(disk, number / batch), number);
}

Fd create(const std::string &name) {
    return Fd{open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
}

void mount_on(const char *folder, const char *source, const char *type) {
    assert_true(mkdir(folder, 0700) == 0 || errno == EEXIST);
    assert_return_code(mount(source, folder, type, MS_NOATIME, nullptr), errno);
}

void mount_scratch_disk(size_t file_count) {
    modprobe("-a nvme ext4");
    assert_true(eventually([] { return access("/dev/nvme0n1", F_OK) == 0; }));
    assert_contains(read_file("/sys/block/nvme0n1/device/serial"), "gpubuf-scratch");
    const std::string format = "mkfs.ext4 -qF -b 4096 -E nodiscard,lazy_journal_init -N " +
                               std::to_string(2 * file_count) + " /dev/nvme0n1 >/dev/null";
    assert_int_equal(std::system(format.c_str()), 0);
    mount_on(disk, "/dev/nvme0n1", "ext4");
}

// Reading a hole fills the page cache like any other read, without waiting for an emulated disk.
void cache_sparse_file(const std::string &name, size_t size, int sink) {
    const Fd file = create(name);
    assert_return_code(ftruncate(file, size), errno);
    assert_int_equal(sendfile(sink, file, nullptr, size), size);
}

Bytes anonymous_memory(size_t size) {
    void *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(address, MAP_FAILED);
    assert_return_code(madvise(address, size, MADV_DONTFORK), errno);
    if (madvise(address, size, MADV_NOHUGEPAGE) != 0) {
        assert_int_equal(errno, EINVAL); // a kernel with no transparent huge pages
    }
    const Bytes bytes{static_cast<std::byte *>(address), size};
    if (madvise(address, size, MADV_POPULATE_WRITE) != 0) {
        assert_int_equal(errno, EINVAL); // before Linux 5.14
        for (size_t offset = 0; offset < size; offset += page) {
            bytes[offset] = std::byte{1};
        }
    }
    return bytes;
}

} // namespace

AgedMachine::AgedMachine(size_t file_count) {
    const Stopwatch watch;
    mount_scratch_disk(file_count);
    mount_on(tmpfs, "aged", "tmpfs");

    const size_t left_free = (meminfo("MemTotal") - query().reserve_size) / 100 * 22;
    const size_t spoken_for = left_free + file_count * kernel_bytes_a_file;
    const size_t free_now = meminfo("MemFree");
    assert_true(free_now > spoken_for);
    grow(file_count, free_now - spoken_for);
    report("grown", watch);
    assert_true(meminfo("MemFree") < left_free + left_free / 4);

    delete_half(file_count);
    report("filled", watch);
}

AgedMachine::~AgedMachine() {
    for (const Bytes bytes : anonymous_) {
        munmap(bytes.data(), bytes.size());
    }
    umount(tmpfs);
    umount(disk);
}

void AgedMachine::churn(size_t excess) {
    constexpr size_t file_size = 8 * MiB;
    const Stopwatch watch;
    const std::string folder = std::string{disk}.append("/churn");
    assert_return_code(mkdir(folder.c_str(), 0700), errno);
    const size_t count = (meminfo("MemFree") + excess) / file_size;
    for (size_t number = 0; number < count; ++number) {
        cache_sparse_file(path(folder, number), file_size, sink_);
    }
    report("churned", watch);
    assert_true(meminfo("MemFree") < meminfo("MemTotal") / 10);
}

// Half of `bytes` is page cache, a quarter tmpfs, and a quarter anonymous.
void AgedMachine::grow(size_t file_count, size_t bytes) {
    const size_t share = bytes / file_count;
    for (size_t number = 0; number < file_count; ++number) {
        if (number % batch == 0) {
            assert_return_code(mkdir(path(disk, number / batch).c_str(), 0700), errno);
            const Fd file = create(path(tmpfs, number / batch));
            assert_return_code(fallocate(file, 0, 0, size_around(batch * share / 4)), errno);
            anonymous_.push_back(anonymous_memory(size_around(batch * share / 4)));
        }
        cache_sparse_file(file_path(number), size_around(share / 2), sink_);
    }
}

void AgedMachine::delete_half(size_t file_count) {
    const auto heads = [this] { return random_() % 2 == 0; };
    for (size_t number = 0; number < file_count; ++number) {
        if (heads()) {
            assert_return_code(unlink(file_path(number).c_str()), errno);
        }
        if (number % batch == 0 && heads()) {
            assert_return_code(unlink(path(tmpfs, number / batch).c_str()), errno);
        }
    }
    std::erase_if(anonymous_, [&heads](Bytes bytes) {
        return heads() && munmap(bytes.data(), bytes.size()) == 0;
    });
}

// Half to one and a half times the mean, rounded to the nearest page.
size_t AgedMachine::size_around(size_t mean) {
    const size_t size = mean / 2 + random_() % mean;
    return std::max(page, (size + page / 2) / page * page);
}

} // namespace test
