// SPDX-License-Identifier: MIT
#pragma once

namespace test {

/// Skips the test unless MADV_COLLAPSE works on shared memory, as the thp backend needs.
void require_collapse();

} // namespace test
