# SPDX-License-Identifier: MIT
# A second build under AddressSanitizer and UBSan, the fuzzers, and the library's coverage.

# libFuzzer needs Clang, so Clang makes the one build that the suites and the fuzzers share. It is
# not optimized, which halves the time to compile it.
SANITIZED := $(BUILD)/asan
SANITIZER_FLAGS := -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS -DUNDER_ADDRESS_SANITIZER
CLANG_FLAGS := -fpch-instantiate-templates -Xclang -fno-pch-timestamp
make_sanitized = $(MAKE) BUILD=$(SANITIZED) IS_SANITIZED=1 CC=clang CXX=clang++ NVCC= \
	CFLAGS="$(SANITIZER_FLAGS)" CXXFLAGS="$(SANITIZER_FLAGS) $(CLANG_FLAGS)" $(1:%=$(SANITIZED)/%)

FUZZER_SOURCES := $(wildcard tests/fuzz/*.cpp)
FUZZERS := $(FUZZER_SOURCES:tests/fuzz/%.cpp=tests/fuzz-%)
FUZZ_SECONDS ?= 300

ifdef IS_SANITIZED
Y4M_READER := $(call objects,$(addprefix examples/grab/,\
	y4m_header.cpp y4m_source.cpp input.cpp stop.cpp ring_format.cpp luma.cpp formatting.cpp))

# Clang puts the sanitizers' runtime in each program, where the libraries find it.
LIBRARY_LDFLAGS += -Wl,-z,undefs
STAND_IN_LDFLAGS += -Wl,-z,undefs

# Without -fopenmp-simd, which the precompiled header would have to share.
$(Y4M_READER): LOCAL_FLAGS := -DFMT_HEADER_ONLY
$(Y4M_READER): $(STANDARD).gch
$(Y4M_READER): PRECOMPILED := $(AS_LIBRARY) -include $(STANDARD)

# What guides libFuzzer. In any other program it only counts.
$(LIBRARY_OBJECTS) $(Y4M_READER) $(call objects,tests/fuzz/control.cpp): \
	LOCAL_FLAGS += -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp

$(call objects,$(FUZZER_SOURCES)): LOCAL_FLAGS += -Ilibuser

$(BUILD)/tests/fuzz-y4m: $(Y4M_READER)
$(BUILD)/tests/fuzz-%: $(call objects,tests/fuzz/%.cpp) $(LIBRARY)
	$(call link,-fsanitize=fuzzer $(GPUBUF_LIBS))
endif

.PHONY: address-sanitized sanitized-commands test-fuzz
address-sanitized:
	+$(call make_sanitized,$(FUZZERS) tests/library tests/ring tests/cuda)

kmod-test-programs: address-sanitized

sanitized-commands: address-sanitized
	+$(call make_sanitized,gpubuf gpubuf-grab)

test-fuzz: ## Run each fuzzer for five minutes, or for FUZZ_SECONDS
	scripts/install-deps build test
	+$(call make_sanitized,$(FUZZERS))
	BUILD=$(BUILD) FUZZ_SECONDS=$(FUZZ_SECONDS) $(VENV)/bin/python -m pytest -s tests/fuzz

ifdef IS_COVERED
$(BUILD)/$(SONAME): $(call objects,tests/support/costs/coverage.cpp)
endif

.PHONY: covered-library coverage
covered-library:
	$(MAKE) BUILD=$(BUILD)/coverage IS_COVERED=1 \
		CXXFLAGS="-O0 --coverage -fprofile-update=atomic" $(BUILD)/coverage/libgpubuf.so

coverage: ## Print the library's line coverage, from the host suites and one guest
	BUILD=$(BUILD) scripts/coverage
