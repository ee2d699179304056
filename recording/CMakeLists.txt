# SPDX-License-Identifier: MIT
# libgpubuf-recording. It uses only the public API, and links only the system's runtimes besides.

gpubuf_glob(sources *.cpp)
add_library(recording_objects OBJECT ${sources})
target_include_directories(recording_objects PUBLIC .. ../include ../libuser/base)
target_compile_options(recording_objects PRIVATE "${warnings}")
target_link_libraries(recording_objects PUBLIC ${CMAKE_DL_LIBS} -pthread)

# libgpubuf.so hides its own copy of these.
add_library(base_errors OBJECT ../libuser/base/error.cpp)
target_include_directories(base_errors PRIVATE ../include)

add_library(gpubuf_recording SHARED)
add_library(gpubuf::recording ALIAS gpubuf_recording)
target_link_libraries(gpubuf_recording PUBLIC gpubuf::gpubuf PRIVATE recording_objects base_errors)
set_target_properties(recording_objects base_errors PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
get_target_property(soversion gpubuf_shared SOVERSION)
set_target_properties(gpubuf_recording PROPERTIES OUTPUT_NAME gpubuf-recording
  VERSION ${PROJECT_VERSION} SOVERSION ${soversion} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  BUILD_RPATH_USE_ORIGIN ON)
if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set_target_properties(recording_objects base_errors gpubuf_recording PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
