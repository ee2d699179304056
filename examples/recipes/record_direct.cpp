// SPDX-License-Identifier: MIT
// Records a shared ring to a new file with O_DIRECT: the disk reads each frame where it lies.
// O_DIRECT takes whole blocks, so each frame is padded to whole pages, as its slot is.
#include <gpubuf/gpubuf.hpp>

#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

static ssize_t checked(ssize_t result, const char *what) {
    return result >= 0 ? result : throw std::system_error{errno, std::generic_category(), what};
}

int main(int argc, char **argv) try {
    if (argc != 3) {
        std::fputs("usage: record-direct SOCKET NEW_FILE\n", stderr);
        return 2;
    }
    gpubuf::Reader reader{argv[1]};
    const auto page = static_cast<size_t>(getpagesize());
    const size_t padded = (reader.format().frame_size + page - 1) / page * page;
    const int file = open(argv[2], O_WRONLY | O_CREAT | O_EXCL | O_DIRECT | O_CLOEXEC, 0666);
    checked(file, "cannot create the file for O_DIRECT");

    size_t frames = 0;
    for (; const auto frame = reader.next(); ++frames) {
        for (size_t done = 0; done < padded;) {
            done +=
                checked(write(file, frame->bytes().data() + done, padded - done), "cannot write");
        }
    }
    checked(fsync(file), "cannot write");
    std::printf("%zu frames, %zu bytes apart\n", frames, padded);
    if (const uint64_t dropped = reader.stats().dropped; dropped != 0) {
        throw std::runtime_error{std::to_string(dropped) + " damaged or late frames are missing"};
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
