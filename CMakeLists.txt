# SPDX-License-Identifier: MIT
# Defines every target but the kernel module. The Makefile runs this project; so do the wheel's build
# and other projects, through add_subdirectory() or FetchContent.
cmake_minimum_required(VERSION 3.18...3.31)

file(STRINGS include/gpubuf/c/core.h version_line REGEX "define GPUBUF_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(gpubuf VERSION ${version} LANGUAGES C CXX)

include(cmake/settings.cmake)
add_subdirectory(libuser)
add_subdirectory(recording)

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  return()
endif()

add_subdirectory(network)
add_subdirectory(python)
if(SKBUILD)
  return()
endif()

include(cmake/programs.cmake)
add_subdirectory(tools)
add_subdirectory(gstreamer)
add_subdirectory(bench)
add_subdirectory(packaging)
add_subdirectory(examples EXCLUDE_FROM_ALL)
add_subdirectory(tests EXCLUDE_FROM_ALL)
include(cmake/editors.cmake)
