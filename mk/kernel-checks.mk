# SPDX-License-Identifier: MIT
# Other kernels, 32-bit callers, and pages that are not 4 KiB.

FOREIGN_SOURCES := $(addprefix tests/support/,standard.hpp device.cpp system.cpp harness.cpp) \
	$(wildcard tests/kmod/*.cpp)

# The ioctl suite for another architecture, compiled as one file, which is several times faster.
# It runs on the cross-compiler's own C library. On i386 that is -m32 by another name, but Debian
# cannot install gcc-multilib beside any cross-compiler.
$(BUILD)/tests/ioctl-i386: TRIPLET := i686-linux-gnu
$(BUILD)/tests/ioctl-i386: LOADER := ld-linux.so.2
$(BUILD)/tests/ioctl-ppc64el: TRIPLET := powerpc64le-linux-gnu
$(BUILD)/tests/ioctl-ppc64el: LOADER := ld64.so.2

$(addprefix $(BUILD)/tests/ioctl-,i386 ppc64el): $(BUILD)/tests/ioctl-%: $(FOREIGN_SOURCES)
	@mkdir -p $(@D) $(BUILD)/obj && echo "  CXX   $@"
	folder=$$(scripts/fetch-foreign $*) && cmocka=$$(echo $$folder/usr/lib/*/libcmocka.so) && \
		printf '#include "%s"\n' $(FOREIGN_SOURCES) | \
		$(TRIPLET)-g++ $(CXX_LANGUAGE) $(INCLUDES) $(WARNINGS) -Wno-subobject-linkage \
		$(QUICK_TO_COMPILE) -Itests/support -isystem $$folder/usr/include \
		-MMD -MP -MF $(BUILD)/obj/$(@F).d -x c++ - -x none $$cmocka -pthread -o $@ \
		-Wl,--dynamic-linker=/usr/$(TRIPLET)/lib/$(LOADER) \
		-Wl,--disable-new-dtags,-rpath,/usr/$(TRIPLET)/lib:$${cmocka%/*}

kmod-test-programs: $(BUILD)/tests/ioctl-i386

.PHONY: test-kernels
test-kernels: ## Run the guest suites on Linux 5.10 to Debian's newest, and on 64 KiB pages
	BUILD=$(BUILD) scripts/test-kernels
