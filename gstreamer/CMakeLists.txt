# SPDX-License-Identifier: MIT
# The GStreamer plug-in, where GStreamer's headers are installed.

if(PKG_CONFIG_FOUND)
  pkg_check_modules(gstreamer QUIET IMPORTED_TARGET gstreamer-base-1.0>=1.18 gstreamer-video-1.0)
endif()
if(NOT gstreamer_FOUND)
  return()
endif()

gpubuf_glob(sources *.cpp)
add_library(gstgpubuf MODULE ${sources})
target_include_directories(gstgpubuf PRIVATE ../libuser/base)
target_link_libraries(gstgpubuf PRIVATE gpubuf::gpubuf PkgConfig::gstreamer)
set_target_properties(gstgpubuf PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  CXX_VISIBILITY_PRESET hidden)
gpubuf_own_runtime(gstgpubuf)
