# SPDX-License-Identifier: MIT
# The short examples. The target `examples` builds each one whose libraries are installed.

add_custom_target(examples)

# example(PROGRAM SOURCE [LIBRARY...])
function(example program source)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE gpubuf::gpubuf ${ARGN})
  add_dependencies(examples ${program})
endfunction()

example(edu-driver edu/edu_driver.cpp)
example(edu-rows edu/edu_rows.cpp)
example(plain-mmap recipes/plain_mmap.c)
example(plugin recipes/plugin.c)
example(record-and-read recipes/record_and_read.cpp gpubuf::recording)
example(record-direct recipes/record_direct.cpp)

if(GPUBUF_NVCC)
  example(cuda-runtime recipes/cuda_runtime.cu)
  example(follow-rows recipes/follow_rows.cu)
endif()

find_path(OPENCL_INCLUDE CL/cl.h)
if(OPENCL_INCLUDE)
  example(opencl-in-place recipes/opencl_in_place.cpp -lOpenCL)
endif()

# Debian's libopencv-core-dev has no CMake or pkg-config file.
find_path(OPENCV_INCLUDE opencv2/core.hpp PATH_SUFFIXES opencv4)
if(OPENCV_INCLUDE)
  example(opencv-mat recipes/opencv_mat.cpp -lopencv_core)
  target_include_directories(opencv-mat SYSTEM PRIVATE ${OPENCV_INCLUDE})
endif()

find_library(OPENCV_VIDEOIO opencv_videoio)
if(OPENCV_INCLUDE AND OPENCV_VIDEOIO)
  example(opencv-capture recipes/opencv_capture.cpp ${OPENCV_VIDEOIO} -lopencv_core)
  target_include_directories(opencv-capture SYSTEM PRIVATE ${OPENCV_INCLUDE})
endif()
