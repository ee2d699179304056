# SPDX-License-Identifier: MIT
# The language, warnings and options of every target. None of them reaches a parent project.

set(GPUBUF_WERROR "" CACHE STRING "-Werror for the tests. A newer compiler must not break a user's build")
find_program(GPUBUF_NVCC NAMES ${CMAKE_CUDA_COMPILER} nvcc DOC "Empty builds without the CUDA toolkit")

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
  endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_definitions(_FILE_OFFSET_BITS=64 $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)

set(warnings -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wformat=2 ${GPUBUF_WERROR})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
  list(APPEND warnings -Wno-restrict) # at -O3 it warns about std::string's own code
endif()
set(warnings "$<$<COMPILE_LANGUAGE:C,CXX>:${warnings}>"
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>) # a unity build includes every source

# gpubuf_glob(VARIABLE PATTERN...): a new file is built with no change to any list.
macro(gpubuf_glob variable)
  file(GLOB ${variable} CONFIGURE_DEPENDS ${ARGN})
endmacro()

# gpubuf_own_runtime(TARGET) links a private C++ runtime and unwinder into a shared object. In a
# process that loads libunwind.so.8 after libstdc++, as Python does with NumPy and then GStreamer,
# a shared runtime would throw with one unwinder and resume with the other, and crash.
include(CheckLinkerFlag)
check_linker_flag(CXX "-static-libstdc++;-static-libgcc" GPUBUF_HAS_STATIC_RUNTIME)
function(gpubuf_own_runtime target)
  if(NOT GPUBUF_HAS_STATIC_RUNTIME)
    message(WARNING "There is no libstdc++.a, so ${target} can crash beside GStreamer in Python.")
  elseif(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
      LINKER:--exclude-libs,ALL,-Bsymbolic,--gc-sections)
  endif()
endfunction()
