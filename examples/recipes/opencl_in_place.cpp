// SPDX-License-Identifier: MIT
// Two OpenCL kernels over a buffer, by CL_MEM_USE_HOST_PTR, with a temporary that only the device
// sees. A driver may cache such memory, so the host maps it before reading.
#define CL_TARGET_OPENCL_VERSION 120
#include <gpubuf/gpubuf.hpp>

#include <CL/cl.h>

#include <cstdio>
#include <numeric>

static const char *kernel_text = R"(
kernel void widen(global const uchar *frame, global float *temporary) {
    temporary[get_global_id(0)] = frame[get_global_id(0)] * 1.5f;
}
kernel void narrow(global uchar *frame, global const float *temporary) {
    frame[get_global_id(0)] = convert_uchar_sat(temporary[get_global_id(0)] + 2);
})";

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        throw std::runtime_error{"OpenCL failed with error " + std::to_string(status)};
    }
}

// Calls one of OpenCL's clCreate functions, and owns the result.
static auto make(auto release, auto create, auto... arguments) {
    cl_int status = CL_SUCCESS;
    auto *handle = create(arguments..., &status);
    check(status);
    return std::unique_ptr<std::remove_pointer_t<decltype(handle)>, decltype(release)>{handle,
                                                                                       release};
}

int main() try {
    const size_t size = 1920 * 1080;
    const gpubuf::Buffer buffer{size};
    const auto pixels = buffer.host<uint8_t>();
    std::fill(pixels.begin(), pixels.end(), 40);

    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    const auto context =
        make(clReleaseContext, clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    const auto queue = make(clReleaseCommandQueue, clCreateCommandQueue, context.get(), device, 0);
    const auto program =
        make(clReleaseProgram, clCreateProgramWithSource, context.get(), 1, &kernel_text, nullptr);
    check(clBuildProgram(program.get(), 1, &device, "", nullptr, nullptr));

    const auto frame = make(clReleaseMemObject, clCreateBuffer, context.get(), CL_MEM_USE_HOST_PTR,
                            size, pixels.data());
    const auto temporary = make(clReleaseMemObject, clCreateBuffer, context.get(),
                                CL_MEM_HOST_NO_ACCESS, size * sizeof(float), nullptr);
    const cl_mem arguments[] = {frame.get(), temporary.get()};
    for (const char *name : {"widen", "narrow"}) {
        const auto kernel = make(clReleaseKernel, clCreateKernel, program.get(), name);
        check(clSetKernelArg(kernel.get(), 0, sizeof(cl_mem), &arguments[0]));
        check(clSetKernelArg(kernel.get(), 1, sizeof(cl_mem), &arguments[1]));
        check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &size, nullptr, 0,
                                     nullptr, nullptr));
    }

    cl_int status = CL_SUCCESS;
    void *mapped = clEnqueueMapBuffer(queue.get(), frame.get(), CL_TRUE, CL_MAP_READ, 0, size, 0,
                                      nullptr, nullptr, &status);
    check(status);
    std::printf("mean shade %.1f\n", std::accumulate(pixels.begin(), pixels.end(), 0.0) / size);
    check(clEnqueueUnmapMemObject(queue.get(), frame.get(), mapped, 0, nullptr, nullptr));
    check(clFinish(queue.get()));
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
