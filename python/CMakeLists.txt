# SPDX-License-Identifier: MIT
# The Python extension, for scikit-build-core. Everything else is built by the Makefile.
cmake_minimum_required(VERSION 3.18...3.31)
project(gpubuf LANGUAGES CXX)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/..)
add_compile_definitions(_FILE_OFFSET_BITS=64)

# Linked in and hidden, so that a libgpubuf.so of another version in the process does no harm.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${root}/libuser/*.cpp)
add_library(library STATIC ${library_sources})
target_include_directories(library PUBLIC ${root}/include PRIVATE ${root}/libuser)
target_link_libraries(library PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(library PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources})
target_link_libraries(_core PRIVATE library)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow ${GPUBUF_WERROR})

# Parsing the standard headers once is most of the build's speed.
set_target_properties(library _core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

nanobind_add_stub(stub MODULE _core OUTPUT _core.pyi PYTHON_PATH $<TARGET_FILE_DIR:_core>
                  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub-patterns.txt DEPENDS _core)

install(TARGETS _core LIBRARY DESTINATION gpubuf)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION gpubuf)
