# SPDX-License-Identifier: MIT
# The benchmarks. gpubuf-bench needs nvcc to build, and a GPU for all but two of its parts.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(gpubuf-bench-alloc EXCLUDE_FROM_ALL alloc.cpp)
target_link_libraries(gpubuf-bench-alloc PRIVATE gpubuf::gpubuf)

if(NOT GPUBUF_NVCC)
  return()
endif()

gpubuf_glob(sources *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX /alloc.cpp$)
add_executable(gpubuf-bench ${sources} $<TARGET_OBJECTS:sobel>)
target_include_directories(gpubuf-bench SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpubuf-bench PRIVATE tools-common)
set_source_files_properties(main.cpp report.cpp PROPERTIES COMPILE_OPTIONS "${seldom_run}")
