# SPDX-License-Identifier: MIT
# libgpubuf: gpubuf::gpubuf and gpubuf::static, as find_package(gpubuf) also names them.

gpubuf_glob(sources *.cpp */*.cpp ring/*/*.cpp)
add_library(gpubuf_objects OBJECT ${sources})
target_include_directories(gpubuf_objects PRIVATE . ../include ../sources)
# Its loops are to be vectorised in any build. OpenMP's pragmas for that need no runtime.
set_source_files_properties(convert/run_cpu.cpp PROPERTIES
  COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;-ffp-contract=fast")

# The sources of frames can see only the public API, and the helpers of base/.
gpubuf_glob(sources ../sources/*.cpp ../sources/*/*.cpp)
add_library(gpubuf_sources OBJECT ${sources})
target_include_directories(gpubuf_sources PRIVATE ../sources ../include base)
target_compile_options(gpubuf_sources PRIVATE -fopenmp-simd) # needs no OpenMP runtime

foreach(objects gpubuf_objects gpubuf_sources)
  target_compile_options(${objects} PRIVATE "${warnings}" -fno-semantic-interposition)
  set_target_properties(${objects} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD_BATCH_SIZE 12 # so that a change to one file stays quick to test
    CXX_VISIBILITY_PRESET default) # the version script hides what is not public
endforeach()

# For NVTX's header, which gives profilers the library's ranges.
if(GPUBUF_NVCC)
  get_filename_component(nvcc ${GPUBUF_NVCC} REALPATH)
  get_filename_component(toolkit ${nvcc}/../.. ABSOLUTE)
  target_include_directories(gpubuf_objects SYSTEM PRIVATE ${toolkit}/include)
endif()

add_library(gpubuf_shared SHARED $<TARGET_OBJECTS:gpubuf_objects> $<TARGET_OBJECTS:gpubuf_sources>)
add_library(gpubuf_static STATIC $<TARGET_OBJECTS:gpubuf_objects> $<TARGET_OBJECTS:gpubuf_sources>)
add_library(gpubuf::gpubuf ALIAS gpubuf_shared)
add_library(gpubuf::static ALIAS gpubuf_static)

foreach(library gpubuf_shared gpubuf_static)
  target_include_directories(${library} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS} -pthread)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME gpubuf)
  if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set_target_properties(${library} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
      ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endif()
endforeach()

# The C++ runtime is named, so that a project with only C enabled can link it.
target_link_libraries(gpubuf_static INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> m)

# nodelete: the library's fork handler and retained CUDA contexts outlive a plug-in's dlclose().
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libgpubuf.map)
target_link_options(gpubuf_shared PRIVATE LINKER:--version-script=${exports},-z,nodelete)
gpubuf_own_runtime(gpubuf_shared)
set_target_properties(gpubuf_shared PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 1
  LINK_DEPENDS ${exports})

# Clang puts a sanitizer's runtime in the program, so a sanitized library has undefined symbols.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  target_link_options(gpubuf_shared PRIVATE LINKER:--no-undefined)
endif()
