# SPDX-License-Identifier: MIT
# The benchmarks. gpubuf-bench needs nvcc to build, and a GPU for most of its parts.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(gpubuf-bench-alloc EXCLUDE_FROM_ALL alloc.cpp)
target_link_libraries(gpubuf-bench-alloc PRIVATE gpubuf::gpubuf)

if(PKG_CONFIG_FOUND)
  pkg_check_modules(ARAVIS QUIET IMPORTED_TARGET aravis-0.8)
endif()
if(ARAVIS_FOUND)
  add_executable(gpubuf-bench-genicam EXCLUDE_FROM_ALL genicam.cpp)
  target_link_libraries(gpubuf-bench-genicam PRIVATE gpubuf::gpubuf PkgConfig::ARAVIS)
endif()

if(NOT GPUBUF_NVCC)
  return()
endif()

gpubuf_glob(sources *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX "/(alloc|genicam).cpp$")
add_executable(gpubuf-bench ${sources} $<TARGET_OBJECTS:sobel>)
target_include_directories(gpubuf-bench SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(gpubuf-bench PRIVATE tools-common)
set_source_files_properties(main.cpp report.cpp PROPERTIES COMPILE_OPTIONS "${seldom_run}")
