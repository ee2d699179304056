# SPDX-License-Identifier: MIT
# The same project built again below $(BUILD): under sanitizers, for coverage, and for other CPUs.

# $(call variant,FOLDER,TARGETS,VARIABLES).
variant = $(MAKE) BUILD=$(BUILD)/$(1) NVCC= QUICK=1 $(3) $(addprefix $(BUILD)/$(1)/,$(2))

# libFuzzer needs Clang, so Clang makes the one build that the suites and the fuzzers share. It is
# not optimized, which halves the time to compile it.
ASAN_FLAGS := -O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS -DUNDER_ADDRESS_SANITIZER
asan = $(call variant,asan,$(1),INSTRUMENT=asan CC=clang CXX=clang++ \
	CFLAGS="$(ASAN_FLAGS)" CXXFLAGS="$(ASAN_FLAGS)")

.PHONY: fuzzers address-sanitized sanitized-commands thread-sanitized covered-library
fuzzers:
	+$(call asan,fuzzers)

address-sanitized: fuzzers
	+$(call asan,tests/library tests/ring tests/cuda)

sanitized-commands: address-sanitized
	+$(call asan,gpubuf gpubuf-grab)

thread-sanitized:
	+$(call variant,tsan,tests/races tests/cuda,CXXFLAGS="-O1 -g1 -fsanitize=thread \
		-DUNDER_THREAD_SANITIZER")

covered-library:
	+$(call variant,coverage,libgpubuf.so,INSTRUMENT=coverage QUICK= \
		CXXFLAGS="-O0 --coverage -fprofile-update=atomic")

# Suites for another architecture, on the cross-compiler's own C library. On i386 that is -m32 by
# another name, but Debian cannot install gcc-multilib beside any cross-compiler.
FOREIGN_SUITES := $(addprefix $(BUILD)/tests/ioctl-,i386 ppc64el arm64)
$(BUILD)/tests/ioctl-i386: TRIPLET := i686-linux-gnu
$(BUILD)/tests/ioctl-i386: LOADER := ld-linux.so.2
$(BUILD)/tests/ioctl-ppc64el: TRIPLET := powerpc64le-linux-gnu
$(BUILD)/tests/ioctl-ppc64el: LOADER := ld64.so.2
$(BUILD)/tests/ioctl-arm64: TRIPLET := aarch64-linux-gnu
$(BUILD)/tests/ioctl-arm64: LOADER := ld-linux-aarch64.so.1
$(BUILD)/tests/ioctl-arm64: MORE_PROGRAMS := $(addprefix tests/,ioctl-guest library ring cards \
	stand-in/libcuda.so.1) examples/edu-driver examples/edu-rows

FOREIGN_VARIABLES = CC=$(TRIPLET)-gcc CXX=$(TRIPLET)-g++ CXXFLAGS=-O2 CMOCKA_LIBS=$$cmocka \
	CMOCKA_CFLAGS="-isystem $$folder/usr/include" \
	LDFLAGS="-Wl,--dynamic-linker=/usr/$(TRIPLET)/lib/$(LOADER) \
		-Wl,--disable-new-dtags,-rpath,/usr/$(TRIPLET)/lib:$${cmocka%/*}"

.PHONY: $(FOREIGN_SUITES)
$(FOREIGN_SUITES): $(BUILD)/tests/ioctl-%:
	+folder=$$(scripts/fetch-foreign $*) && cmocka=$$(echo $$folder/usr/lib/*/libcmocka.so) && \
		$(call variant,$*,tests/ioctl $(MORE_PROGRAMS),$(FOREIGN_VARIABLES))
	install -D $(BUILD)/$*/tests/ioctl $@
