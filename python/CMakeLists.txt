# SPDX-License-Identifier: MIT
# The Python extension. scikit-build-core puts it in the wheel. Any other build has the target
# `python-package`, which lays the package out in python/site for the tests and the type checker.

if(SKBUILD)
  set(required REQUIRED)
else()
  set(required QUIET)
endif()
find_package(Python 3.10 ${required} COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind 3.1 CONFIG ${required} HINTS ${hint})
endif()
if(NOT nanobind_FOUND)
  add_custom_target(python-package
    COMMAND echo "This needs Python 3.10, its headers and nanobind 3.1: see docs/install.md."
    COMMAND false VERBATIM)
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/site/gpubuf)

gpubuf_glob(sources src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(_core PRIVATE -Wall -Wextra -Wshadow ${GPUBUF_WERROR})

# Linked in and hidden, so that a libgpubuf.so of another version in the process does no harm.
target_link_libraries(_core PRIVATE recording_objects gpubuf::static)
target_include_directories(_core PRIVATE ../libuser)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
gpubuf_own_runtime(_core)

# Parsing the headers once is most of the build's speed.
set_target_properties(_core PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${package})

nanobind_add_stub(python-package MODULE _core OUTPUT ${package}/_core.pyi PYTHON_PATH ${package}
                  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stub-patterns.txt DEPENDS _core)

if(SKBUILD)
  set_target_properties(gpubuf_objects gpubuf_sources recording_objects network_objects PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core LIBRARY DESTINATION gpubuf)
  install(FILES ${package}/_core.pyi DESTINATION gpubuf)

  # nanobind, and the hash map that it bundles, are compiled in, so their notices go with the wheel.
  file(GLOB notice ${hint}/../../nanobind-*.dist-info/licenses/LICENSE)
  file(READ ${hint}/../ext/robin_map/include/tsl/robin_map.h header)
  string(FIND "${header}" "#ifndef" end)
  string(SUBSTRING "${header}" 0 ${end} header)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt "${header}")
  install(FILES ${notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses RENAME nanobind.txt)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/robin-map.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
  include(command.cmake)
else()
  # A unity build is for the tests, where compiling takes longer than running.
  foreach(target _core nanobind-static)
    target_compile_options(${target} PRIVATE -g1 $<$<BOOL:${CMAKE_UNITY_BUILD}>:-O0>)
  endforeach()
  gpubuf_glob(files gpubuf/*.py gpubuf/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(file ${files})
    configure_file(${file} ${package} COPYONLY)
  endforeach()
  get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
  set_target_properties(${targets} PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
