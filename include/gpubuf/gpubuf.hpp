// SPDX-License-Identifier: MIT
// The C++20 API: header-only RAII types over the C ABI, whose headers state each contract.
// Failures throw gpubuf::Error. Destructors never throw.
#pragma once

#include <gpubuf/cxx/align.hpp>
#include <gpubuf/cxx/buffer.hpp>
#include <gpubuf/cxx/camera.hpp>
#include <gpubuf/cxx/convert.hpp>
#include <gpubuf/cxx/core.hpp>
#include <gpubuf/cxx/dma.hpp>
#include <gpubuf/cxx/format.hpp>
#include <gpubuf/cxx/gpu.hpp>
#include <gpubuf/cxx/module.hpp>
#include <gpubuf/cxx/pool.hpp>
#include <gpubuf/cxx/reader.hpp>
#include <gpubuf/cxx/report.hpp>
#include <gpubuf/cxx/ring.hpp>
#include <gpubuf/cxx/scratch.hpp>
#include <gpubuf/cxx/source.hpp>
