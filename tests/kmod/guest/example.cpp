// SPDX-License-Identifier: MIT
// The recipe that needs the module.
#include <filesystem>

#include "machine.hpp"

using namespace test;

TEST(the_plain_mmap_recipe_gets_one_run) {
    const auto build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
    const auto output = std::filesystem::temp_directory_path() / "plain-mmap";
    const std::string command = (build / "examples/plain-mmap").string() + " >" + output.string();
    assert_int_equal(std::system(command.c_str()), 0);
    assert_string_equal(read_file(output).c_str(), "1 run of 24883200 bytes\n");
}
