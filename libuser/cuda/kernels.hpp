// SPDX-License-Identifier: MIT
// The library's own kernels, which the driver compiles from PTX once for each context.
#pragma once

#include "cuda/context.hpp"

namespace gpubuf::impl::cuda {

/// Both strings must be static. The first call for a context may wait for its running kernels.
CUfunc_st *kernel_in(const Context &context, const char *ptx, const char *name);

} // namespace gpubuf::impl::cuda
