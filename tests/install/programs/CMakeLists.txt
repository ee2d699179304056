# SPDX-License-Identifier: MIT
# One language at a time, so that a C project is shown to link the static library.
cmake_minimum_required(VERSION 3.16)
project(use LANGUAGES ${LANGUAGE})
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)

if(SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} gpubuf)
elseif(FETCH)
  include(FetchContent)
  FetchContent_Declare(gpubuf GIT_REPOSITORY ${FETCH} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(gpubuf)
else()
  find_package(gpubuf ${WANTED} REQUIRED)
endif()

if(SOURCE)
  add_executable(shared ${SOURCE})
  target_link_libraries(shared PRIVATE gpubuf::gpubuf)
  add_executable(static ${SOURCE})
  target_link_libraries(static PRIVATE gpubuf::static)
endif()

if(RECORDING)
  add_executable(recording ${RECORDING})
  target_link_libraries(recording PRIVATE gpubuf::recording)
endif()
