# SPDX-License-Identifier: MIT
# The test programs. scripts/suites says which of them runs where.

set(GPUBUF_CMOCKA_CFLAGS "" CACHE STRING "For a CMocka that is not installed")
set(GPUBUF_CMOCKA_LIBS -lcmocka CACHE STRING "For a CMocka that is not installed")
set(GPUBUF_INSTRUMENT "" CACHE STRING "asan or coverage: see mk/variants.mk")

include_directories(support cuda ../include ../libuser)
include_directories(SYSTEM ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
list(JOIN quick_to_compile " " quick)
string(APPEND CMAKE_CXX_FLAGS " ${GPUBUF_CMOCKA_CFLAGS}")
if(NOT GPUBUF_INSTRUMENT STREQUAL asan)
  string(APPEND CMAKE_CXX_FLAGS " ${quick}")
endif()

# Only the library's folder: CMake would add the stand-in's too, and hide a real driver.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/..)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# ---- What the programs share ----

# test_objects(NAME PATTERN...) compiles the files as one, which is several times faster.
function(test_objects name)
  gpubuf_glob(sources ${ARGN})
  add_library(${name} OBJECT ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
endfunction()

# test_program(NAME OBJECTS_OR_LIBRARY...) links build/tests/NAME.
function(test_program name)
  add_executable(test-${name})
  set_target_properties(test-${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(test-${name} PRIVATE ${ARGN} harness ${GPUBUF_CMOCKA_LIBS})
endfunction()

test_objects(harness support/*.cpp)
test_objects(guest-only support/optional/guest_only.cpp)
test_objects(counting-malloc support/optional/malloc.cpp)

# ---- The module ----

test_objects(ioctl-tests kmod/*.cpp)
test_objects(ioctl-guest-tests kmod/guest/*.cpp)
test_objects(card-tests cards/*.cpp)
test_objects(stress-tests stress/*.cpp)
test_objects(long-tests long/*.cpp)

test_program(ioctl ioctl-tests)
test_program(ioctl-guest ioctl-guest-tests guest-only)
test_program(cards card-tests guest-only gpubuf::gpubuf)
test_program(stress stress-tests guest-only)
test_program(long long-tests guest-only gpubuf::gpubuf)

# ---- The library ----

test_objects(library-tests library/*.cpp)
test_objects(process-tests process/*.cpp)
test_objects(ring-tests ring/*.cpp)
test_objects(race-tests ring/basics.cpp ring/early.cpp ring/groups.cpp ring/live.cpp ring/soak.cpp
  ring/stress.cpp)
test_objects(camera-tests camera/*.cpp)

test_program(library library-tests gpubuf::gpubuf)
test_program(process process-tests gpubuf::gpubuf)
test_program(ring ring-tests counting-malloc gpubuf::gpubuf)
test_program(races race-tests gpubuf::gpubuf)
test_program(camera camera-tests guest-only counting-malloc gpubuf::gpubuf)

# ---- CUDA ----

gpubuf_glob(sources cuda/stand_in/*.cpp)
add_library(stand-in SHARED ${sources})
set_target_properties(stand-in PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY stand-in UNITY_BUILD ON)

foreach(name plugin profiler)
  add_library(test-${name} MODULE cuda/${name}.c)
  set_target_properties(test-${name} PROPERTIES OUTPUT_NAME ${name} PREFIX "")
endforeach()
target_link_libraries(test-plugin PRIVATE gpubuf::gpubuf)

test_objects(cuda-tests cuda/*.cpp)
test_objects(app-driver cuda/app/driver.cpp)
set_source_files_properties(cuda/declarations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# These link by the stand-in's soname, so LD_LIBRARY_PATH chooses it or the real driver.
test_program(cuda cuda-tests app-driver gpubuf::gpubuf stand-in ${CMAKE_DL_LIBS})
add_dependencies(test-cuda test-plugin test-profiler)
if(GPUBUF_NVCC)
  test_program(cuda-runtime cuda-tests gpubuf::gpubuf stand-in ${CMAKE_DL_LIBS})
  target_sources(test-cuda-runtime PRIVATE cuda/app/runtime.cu)
  add_dependencies(test-cuda-runtime test-plugin test-profiler)
endif()

# ---- GStreamer ----

if(TARGET gstgpubuf)
  pkg_check_modules(gstreamer_core QUIET IMPORTED_TARGET gstreamer-1.0)
  test_program(gstreamer gpubuf::gpubuf PkgConfig::gstreamer_core)
  target_sources(test-gstreamer PRIVATE gstreamer/elements.cpp)
  add_dependencies(test-gstreamer gstgpubuf)
else()
  set(skip "#!/bin/sh\necho '1..1\nok 1 # SKIP elements\n# skipping: needs the headers of GStreamer'\n")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/skip-gstreamer "${skip}")
  add_custom_target(test-gstreamer install -m 755 skip-gstreamer gstreamer)
endif()

# ---- Instrumented builds ----

if(GPUBUF_INSTRUMENT STREQUAL coverage)
  target_sources(gpubuf_objects PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/support/optional/coverage.cpp)
elseif(GPUBUF_INSTRUMENT STREQUAL asan)
  include(fuzz/fuzzers.cmake)
endif()

# ---- Groups ----

add_custom_target(test-programs)
add_dependencies(test-programs gpubuf gpubuf-grab examples python-package test-library test-ring
  test-process test-cuda test-gstreamer)
if(GPUBUF_NVCC)
  add_dependencies(test-programs gpubuf-bench test-cuda-runtime)
endif()

add_custom_target(kmod-test-programs)
add_dependencies(kmod-test-programs test-ioctl test-ioctl-guest test-cards test-stress test-long
  test-camera gpubuf-bench-alloc)
