# SPDX-License-Identifier: MIT
# The library's ABI as libabigail sees it, and the baseline that tests/install holds it to.

ABI := $(BUILD)/libgpubuf.abi

$(ABI): $(BUILD)/$(SONAME)
	@echo "  ABI   $@"
	abidw --headers-dir include --drop-private-types --exported-interfaces-only \
		--drop-undefined-syms --no-elf-needed --no-corpus-path --no-comp-dir-path \
		--no-show-locs --type-id-style hash --out-file $@ $<

kmod-test-programs: $(ABI)

.PHONY: abi-baseline
abi-baseline: $(ABI) ## Record the library's ABI after adding to it
	cp $< libuser/libgpubuf.abi
