# SPDX-License-Identifier: MIT
# The gpubuf command, for the wheel. It has its own copy of the library, as the extension does.

# The package itself needs none of these, so it still builds without them.
foreach(header CLI/CLI.hpp fmt/format.h nlohmann/json.hpp)
  get_filename_component(library ${header} DIRECTORY)
  find_path(${library}_headers ${header})
  if(NOT ${library}_headers)
    message(WARNING "There is no <${header}>, so the wheel will not have the gpubuf command.")
    return()
  endif()
endforeach()

gpubuf_glob(sources ../tools/gpubuf/*.cpp)
add_executable(command ${sources} ../tools/common/formatting.cpp ../tools/common/stop.cpp)
set_target_properties(command PROPERTIES OUTPUT_NAME gpubuf UNITY_BUILD ON)
target_compile_definitions(command PRIVATE FMT_HEADER_ONLY)
target_compile_options(command PRIVATE -O0) # it would take far longer to optimize than to run
target_include_directories(command PRIVATE ../tools ../libuser/base)
target_include_directories(command SYSTEM PRIVATE ${CLI_headers} ${fmt_headers} ${nlohmann_headers})
target_link_libraries(command PRIVATE recording_objects network_objects gpubuf::static)
add_dependencies(python-package command)
install(TARGETS command RUNTIME DESTINATION gpubuf)

# Each of those headers starts with its library's notice.
set(notices ${CMAKE_CURRENT_BINARY_DIR}/command.txt)
file(WRITE ${notices} "")
foreach(header ${CLI_headers}/CLI/CLI.hpp ${fmt_headers}/fmt/format.h ${nlohmann_headers}/nlohmann/json.hpp)
  file(READ ${header} text LIMIT 4096)
  string(FIND "${text}" "\n#" end)
  string(SUBSTRING "${text}" 0 ${end} text)
  file(APPEND ${notices} "${text}\n")
endforeach()
install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
