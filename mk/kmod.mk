# SPDX-License-Identifier: MIT
# The module, and the test-only modules that pin its pages and import its dma-bufs.

KERNEL_HEADERS ?= /lib/modules/$(shell uname -r)/build
KMOD_BUILD ?= $(BUILD)

# $(call kbuild,SOURCE_FOLDER) builds in $(KMOD_BUILD)/FOLDER_NAME. Before Linux 6.13 kbuild writes
# beside the sources, so it gets links to them. BTF is off: it needs pahole and a debug vmlinux.
define kbuild
	@test -e $(KERNEL_HEADERS)/Makefile || { \
		echo "There are no kernel headers in $(KERNEL_HEADERS)."; \
		echo "Install linux-headers-$$(uname -r), or give KERNEL_HEADERS=FOLDER."; exit 1; } >&2
	mkdir -p $(KMOD_BUILD)/$(notdir $(1))
	find $(KMOD_BUILD)/$(notdir $(1)) -xtype l -delete
	ln -sfn $(CURDIR)/include $(KMOD_BUILD)/include
	ln -sf $(abspath $(call kernel_sources,$(1)) $(wildcard $(1)/Kbuild $(1)/Makefile)) \
		$(KMOD_BUILD)/$(notdir $(1))
	+$(KBUILD_ENV) $(MAKE) -C $(KERNEL_HEADERS) M=$(abspath $(KMOD_BUILD)/$(notdir $(1))) \
		$(if $(WERROR),W=1 KCFLAGS=$(WERROR)) CONFIG_DEBUG_INFO_BTF_MODULES= $(KBUILD_ARGS) modules
endef

kernel_sources = $(filter-out %.mod.c,$(wildcard $(1)/*.[ch]))

.PHONY: kmod guest-modules
kmod: ## Build build/kmod/gpubuf.ko for the running kernel, or for KERNEL_HEADERS=FOLDER
	$(call kbuild,kmod)

# For scripts/guest. The headers ask for Debian's own gcc, which this machine need not have: it
# is either unpacked beside them, or replaced by this machine's.
KERNEL_TOOLS = $(abspath $(wildcard $(dir $(KERNEL_HEADERS))tools))
guest-modules: KBUILD_ENV = $(if $(KERNEL_TOOLS),PATH="$(KERNEL_TOOLS):$$PATH")
guest-modules: KBUILD_ARGS += $(if $(KERNEL_TOOLS),,CC=gcc)
guest-modules: kmod
	$(call kbuild,tests/kmod/pin)
	$(call kbuild,tests/kmod/importer)
