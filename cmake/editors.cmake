# SPDX-License-Identifier: MIT
# compile_commands.json lists a unity build's generated files, and not its sources. So each such
# target gets a twin that lists them, and is never built.

get_property(folders DIRECTORY PROPERTY SUBDIRECTORIES)
foreach(folder ${folders})
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(unity ${target} UNITY_BUILD)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "^/.*\\.cpp$")
    if(unity AND sources)
      add_library(${target}-sources OBJECT EXCLUDE_FROM_ALL ${sources})
      set_target_properties(${target}-sources PROPERTIES
        UNITY_BUILD OFF
        COMPILE_DEFINITIONS $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>
        INCLUDE_DIRECTORIES $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    endif()
  endforeach()
endforeach()
