// SPDX-License-Identifier: MIT
// Holds our own declarations of the driver API to NVIDIA's cuda.h, where the toolkit is present.
#if __has_include(<cuda.h>)
#include <cuda.h>

#include "driver_api.hpp"
#endif

#include "harness.hpp"

#ifdef CUDA_VERSION

using namespace gpubuf::impl::cuda;

namespace {

// The same type with each enum as an int and each struct as ours, which is how we declare them.
template <class T> struct Plain {
    static_assert(!std::is_enum_v<T> || sizeof(T) == sizeof(int));
    using type = std::conditional_t<std::is_enum_v<T>, int, T>;
};

template <class T>
requires std::is_enum_v<T>
struct Plain<T *> {
    using type = typename Plain<T>::type *;
};

template <> struct Plain<CUuuid *> { using type = Uuid *; };
template <> struct Plain<const CUmemAllocationProp *> {
    using type = const AllocationProperties *;
};
template <> struct Plain<const CUmemAccessDesc *> { using type = const AccessDescription *; };

#define SAME_OFFSET(theirs, their_field, ours, our_field)                                          \
    static_assert(offsetof(theirs, their_field) == offsetof(ours, our_field))
SAME_OFFSET(CUmemAllocationProp, requestedHandleTypes, AllocationProperties, handle_types);
SAME_OFFSET(CUmemAllocationProp, location.type, AllocationProperties, location_type);
SAME_OFFSET(CUmemAllocationProp, location.id, AllocationProperties, device);
SAME_OFFSET(CUmemAccessDesc, location.id, AccessDescription, device);
SAME_OFFSET(CUmemAccessDesc, flags, AccessDescription, flags);
static_assert(sizeof(CUmemAllocationProp) == sizeof(AllocationProperties));
static_assert(sizeof(CUmemAccessDesc) == sizeof(AccessDescription) &&
              sizeof(CUuuid) == sizeof(Uuid));

template <class R, class... Args> struct Plain<R(Args...)> {
    using type = typename Plain<R>::type(typename Plain<Args>::type...);
};

} // namespace

#define TEXT(name) #name
#define CHECK_CONSTANT(name, theirs, value) assert_int_equal(theirs, value);
#define CHECK_FUNCTION(name, symbol, parameters)                                                   \
    static_assert(std::is_same_v<Plain<decltype(::name)>::type, int parameters>);                  \
    assert_string_equal(TEXT(name), #symbol);

TEST(declarations_match_cuda_h) {
    GPUBUF_CUDA_CONSTANTS(CHECK_CONSTANT)
    GPUBUF_TEST_CUDA_CONSTANTS(CHECK_CONSTANT)
    GPUBUF_CUDA_FUNCTIONS(CHECK_FUNCTION)
    GPUBUF_TEST_CUDA_FUNCTIONS(CHECK_FUNCTION)
    static_assert(std::is_same_v<gpubuf_stream, CUstream>);
}

#else

TEST(declarations_match_cuda_h) {
    test::skip_because("built without the CUDA toolkit's cuda.h");
}

#endif
