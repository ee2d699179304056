# SPDX-License-Identifier: MIT
# One libFuzzer program for each file here. The target `fuzzers` builds them all.

set(y4m_sources y4m_header.cpp y4m_source.cpp input.cpp ring_format.cpp luma.cpp)
list(TRANSFORM y4m_sources PREPEND ${PROJECT_SOURCE_DIR}/tools/grab/)
test_objects(y4m-reader ${y4m_sources})
target_link_libraries(y4m-reader PUBLIC tools-common)

add_custom_target(fuzzers)
gpubuf_glob(sources fuzz/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE -fsanitize=fuzzer gpubuf::gpubuf)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
target_link_libraries(fuzz-y4m PRIVATE y4m-reader)
target_link_libraries(fuzz-mcap PRIVATE recording)

# The counters that guide libFuzzer. Any other program ignores them.
foreach(target gpubuf_objects y4m-reader recording fuzz-control)
  target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endforeach()
