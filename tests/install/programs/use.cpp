// SPDX-License-Identifier: MIT
// A C++20 user of the installed library. Prints the version and the backend.
#include <gpubuf/gpubuf.hpp>

#include <iostream>

int main() try {
    const gpubuf::Buffer buffer{4 << 20};
    std::cout << gpubuf_version() << ' ' << gpubuf::backend_name(buffer.info().backend) << '\n';
} catch (const std::exception &error) {
    std::cout << error.what() << '\n';
    return 1;
}
