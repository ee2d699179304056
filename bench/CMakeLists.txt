# SPDX-License-Identifier: MIT
# The benchmarks. gpubuf-bench needs nvcc to build, and a GPU for all but two of its parts.

set(GPUBUF_ICEORYX_PREFIX /usr CACHE PATH "Where iceoryx 2.0 is, which the benchmark compares with")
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

file(GLOB iceoryx ${GPUBUF_ICEORYX_PREFIX}/include/iceoryx/v2.0.*/iceoryx_binding_c)
if(iceoryx)
  list(GET iceoryx -1 iceoryx)
  target_compile_definitions(gpubuf-bench PRIVATE HAVE_ICEORYX)
  target_include_directories(gpubuf-bench SYSTEM PRIVATE ${iceoryx}/..)
  target_link_libraries(gpubuf-bench PRIVATE -liceoryx_binding_c)
endif()
