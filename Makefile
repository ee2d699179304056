# SPDX-License-Identifier: MIT
# The one entry. Each directory's rules are in mk/.

BUILD ?= build
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include mk/compile.mk
include mk/library.mk
include mk/tools.mk
include mk/grabber.mk
include mk/examples.mk
include mk/aravis.mk
include mk/bench.mk
include mk/python.mk
include mk/kmod.mk
include mk/install.mk
include mk/tests.mk
include mk/library-tests.mk
include mk/long-tests.mk
include mk/ring-tests.mk
include mk/abi-checks.mk
include mk/debug-checks.mk
include mk/kernel-checks.mk
include mk/sanitizer-checks.mk
include mk/lint.mk

.PHONY: all clean help
all: ## Build the library and the programs (the default)

clean: ## Remove the build folder
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | sort | expand -t 14
