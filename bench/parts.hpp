// SPDX-License-Identifier: MIT
// The parts of the benchmark. Each adds its measurements and ratios to the report.
#pragma once

#include "report.hpp"

namespace bench {

/// These need no GPU. The first two fork, so they have to come before any use of CUDA.
void measure_publish(Report &report);
void measure_wire_cpu(Report &report);
void measure_wire_rate(Report &report);
void measure_plain_reuse(Report &report);
void measure_groups(Report &report);

/// These use the current GPU, which is number 0.
void describe_gpu(Report &report);
void measure_ready(Report &report);
void measure_buffer_sizes(Report &report);
void measure_reuse(Report &report);
void measure_bandwidth(Report &report);
void measure_frames(Report &report);
void measure_frame_sizes(Report &report);
void measure_handoff(Report &report);
void measure_processes(Report &report);
void measure_rows(Report &report);
void measure_tensors(Report &report);
void measure_wire(Report &report);
void measure_whole_tensors(Report &report);

/// The other processes of those parts, which have inherited `fd`.
void run_second_stage(int fd);
void run_sensor(int fd);
void run_neighbour(int fd);

} // namespace bench
