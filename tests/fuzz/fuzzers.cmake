# SPDX-License-Identifier: MIT
# One libFuzzer program for each file here. The target `fuzzers` builds them all.

add_custom_target(fuzzers)
gpubuf_glob(sources fuzz/*.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz-${name} ${source})
  if(name MATCHES "^(rtp|sdp)$") # these call a source's own functions, and so open no socket
    target_include_directories(fuzz-${name} PRIVATE ../sources ../libuser/base)
    target_link_libraries(fuzz-${name} PRIVATE -fsanitize=fuzzer gpubuf::static)
  else()
    target_link_libraries(fuzz-${name} PRIVATE -fsanitize=fuzzer gpubuf::gpubuf)
  endif()
  add_dependencies(fuzzers fuzz-${name})
endforeach()
target_link_libraries(fuzz-mcap PRIVATE recording_objects base_errors)
target_link_libraries(fuzz-link PRIVATE network_objects base_errors)

# The counters that guide libFuzzer. Any other program ignores them.
foreach(target gpubuf_objects gpubuf_sources recording_objects network_objects fuzz-control)
  target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endforeach()
