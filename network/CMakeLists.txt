# SPDX-License-Identifier: MIT
# gpubuf send and receive. They use only the public API, and load libfabric and libcrypto when they run.

include(CheckIncludeFileCXX)
check_include_file_cxx(rdma/fabric.h GPUBUF_HAS_LIBFABRIC)
if(GPUBUF_HAS_LIBFABRIC)
  gpubuf_glob(sources *.cpp)
  list(FILTER sources EXCLUDE REGEX absent.cpp$)
else()
  message(WARNING "There is no <rdma/fabric.h>, so gpubuf send and receive will refuse to run.")
  unset(GPUBUF_HAS_LIBFABRIC CACHE) # look again next time
  set(sources absent.cpp)
endif()

add_library(network_objects OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(network_objects PUBLIC .. ../include ../libuser/base)
target_compile_options(network_objects PRIVATE "${warnings}")
target_link_libraries(network_objects PUBLIC ${CMAKE_DL_LIBS} -pthread)
