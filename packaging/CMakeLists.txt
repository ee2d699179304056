# SPDX-License-Identifier: MIT
# Installing the library, the commands and their manual pages. docs/install.md is the guide.

include(GNUInstallDirs)
set(bindir ${CMAKE_INSTALL_FULL_BINDIR})
set(libdir ${CMAKE_INSTALL_FULL_LIBDIR})
set(includedir ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# The installed files name each other by relative paths, so the tree works wherever it is moved.
file(RELATIVE_PATH BINDIR_TO_LIBDIR ${bindir} ${libdir})
file(RELATIVE_PATH PREFIX_TO_LIBDIR ${CMAKE_INSTALL_PREFIX} ${libdir})
file(RELATIVE_PATH PREFIX_TO_INCLUDEDIR ${CMAKE_INSTALL_PREFIX} ${includedir})
file(RELATIVE_PATH CMAKEDIR_TO_INCLUDEDIR ${libdir}/cmake/gpubuf ${includedir})

if(NOT DEFINED GPUBUF_RPATH)
  set(GPUBUF_RPATH $ORIGIN/${BINDIR_TO_LIBDIR})
endif()
set_target_properties(gpubuf gpubuf-grab PROPERTIES INSTALL_RPATH "${GPUBUF_RPATH}")

if(GPUBUF_RPATH)
  set_target_properties(gpubuf_recording PROPERTIES INSTALL_RPATH $ORIGIN)
endif()

add_custom_target(installable)
add_dependencies(installable gpubuf_shared gpubuf_static gpubuf_recording gpubuf gpubuf-grab)
install(TARGETS gpubuf_shared gpubuf_static gpubuf_recording gpubuf gpubuf-grab)
install(DIRECTORY ../include/gpubuf TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp PATTERN *.cuh)

if(TARGET gstgpubuf)
  if(GPUBUF_RPATH)
    set_target_properties(gstgpubuf PROPERTIES INSTALL_RPATH $ORIGIN/..)
  endif()
  add_dependencies(installable gstgpubuf)
  install(TARGETS gstgpubuf LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/gstreamer-1.0)
endif()

gpubuf_glob(pages ../man/*.[1-8])
foreach(page ${pages})
  string(REGEX MATCH ".$" section ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

# These are not install(EXPORT)'s, which a project that enables only C cannot link statically.
function(install_template name folder)
  configure_file(${name}.in ${name} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/${folder})
endfunction()

install_template(gpubuf.pc pkgconfig)
install_template(gpubuf-recording.pc pkgconfig)
install_template(gpubuf-config.cmake cmake/gpubuf)
install_template(gpubuf-config-version.cmake cmake/gpubuf)
