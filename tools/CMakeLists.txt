# SPDX-License-Identifier: MIT
# The installed commands. CLI11, fmt and nlohmann/json are used as headers alone.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(tools-common STATIC common/formatting.cpp common/stop.cpp)
target_compile_definitions(tools-common PUBLIC FMT_HEADER_ONLY)
target_include_directories(tools-common PUBLIC . ../libuser/base)
target_link_libraries(tools-common PUBLIC gpubuf::gpubuf)

if(PKG_CONFIG_FOUND)
  pkg_check_modules(recording_needs QUIET IMPORTED_TARGET liburing libzstd liblz4 zlib)
endif()
if(recording_needs_FOUND)
  gpubuf_glob(sources recording/*.cpp)
  list(FILTER sources EXCLUDE REGEX /absent.cpp$)
  add_library(recording STATIC ${sources})
  target_link_libraries(recording PUBLIC PkgConfig::recording_needs)
else()
  message(WARNING "gpubuf record and replay need liburing, zstd, lz4 and zlib, so they are left "
    "out. Run scripts/install-deps build.")
  add_library(recording STATIC recording/absent.cpp)
endif()
target_link_libraries(recording PUBLIC tools-common)

gpubuf_glob(sources gpubuf/*.cpp)
add_executable(gpubuf ${sources})
target_link_libraries(gpubuf PRIVATE recording)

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
  gpubuf/cameras.cpp gpubuf/top.cpp gpubuf/top_text.cpp grab/options.cpp
  PROPERTIES COMPILE_OPTIONS "${seldom_run}")
