# SPDX-License-Identifier: MIT
# What the commands, benchmarks, examples and tests share: warnings, CUDA, and finding the library.

add_compile_options("${warnings}")
add_link_options(-pthread)
find_package(PkgConfig QUIET)

# For code that takes far longer to optimize than to run, such as CLI11's and the tests'.
set(quick_to_compile -O1 -g1)

# For parsing options and printing. A unity build is for the tests, and does not optimize them at all.
set(seldom_run ${quick_to_compile} $<$<BOOL:${CMAKE_UNITY_BUILD}>:-O0>)

# A program finds the library beside itself or one folder up, so a build folder can be copied.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(GPUBUF_NVCC_FLAGS "-O2 -arch=all-major" CACHE STRING "Optimization and GPU architectures")
if(GPUBUF_NVCC)
  set(CMAKE_CUDA_COMPILER ${GPUBUF_NVCC})
  enable_language(CUDA)

  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20) # unknown to CMake before 3.25.2
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  string(APPEND CMAKE_CUDA_FLAGS " ${GPUBUF_NVCC_FLAGS} -Xcompiler=-Wall,-Wextra")
  if(GPUBUF_WERROR)
    string(APPEND CMAKE_CUDA_FLAGS " --Werror=all-warnings")
  endif()
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static) # so that a program still starts on a machine with no CUDA
endif()
