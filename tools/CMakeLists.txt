# SPDX-License-Identifier: MIT
# The installed commands. CLI11, fmt and nlohmann/json are used as headers alone.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(tools-common STATIC common/formatting.cpp common/stop.cpp)
target_compile_definitions(tools-common PUBLIC FMT_HEADER_ONLY)
target_include_directories(tools-common PUBLIC . ../libuser/base)
target_link_libraries(tools-common PUBLIC gpubuf::gpubuf)

gpubuf_glob(sources gpubuf/*.cpp)
add_executable(gpubuf ${sources})
target_link_libraries(gpubuf PRIVATE tools-common recording_objects network_objects base_errors)

gpubuf_glob(sources grab/*.cpp)
if(GPUBUF_NVCC)
  add_library(sobel OBJECT grab/sobel.cu) # the benchmark measures it too
  target_link_libraries(sobel PRIVATE gpubuf::gpubuf)
  list(FILTER sources EXCLUDE REGEX _absent.cpp$)
  list(APPEND sources grab/gpu_filter.cu $<TARGET_OBJECTS:sobel>)
endif()
add_executable(gpubuf-grab ${sources})
target_link_libraries(gpubuf-grab PRIVATE tools-common)

# This vectorizes the marked pixel loops at -O2, and needs no OpenMP runtime.
target_compile_options(gpubuf-grab PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>)

set_source_files_properties(common/formatting.cpp gpubuf/options.cpp gpubuf/json.cpp
  gpubuf/cameras.cpp gpubuf/top.cpp gpubuf/top_metrics.cpp gpubuf/top_text.cpp grab/options.cpp
  PROPERTIES COMPILE_OPTIONS "${seldom_run}")
