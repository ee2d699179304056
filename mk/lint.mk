# SPDX-License-Identifier: MIT
# The linters. Each leaves a stamp, so that a second run looks only at what has changed.

LINT := $(BUILD)/lint

LINTED := $(shell find . \( -name '.?*' -o -path './build' -o -path './$(BUILD)' \) -prune \
	-o -type f ! -name '*.mod.c' -printf '%P\n')
KERNEL_STYLE := $(filter kmod/% tests/kmod/pin/% tests/kmod/importer/% include/gpubuf/uapi.h,$(filter %.c %.h,$(LINTED)))
USER_STYLE := $(filter-out $(KERNEL_STYLE),$(filter %.c %.h %.cpp %.hpp %.cu %.cuh,$(LINTED)))
PYTHON_FILES := $(filter %.py,$(LINTED))
SHELL_FILES := .ci/run $(filter-out %.awk %.txt %.py,$(filter scripts/%,$(LINTED)))

C_LANGUAGE := -std=c11 -D_GNU_SOURCE
CXX_LANGUAGE := -std=c++20
TIDY_FLAGS = -D_FILE_OFFSET_BITS=64 -w $(INCLUDES) $(CMOCKA_CFLAGS) \
	$(addprefix -I,. include libuser libuser/base sources tools tests/cuda tests/support)
# This leaves out the templates that a file does not use, which are most of the standard headers.
TIDY_ONLY_FLAGS := -fdelayed-template-parsing -fno-caret-diagnostics
TIDY_FILES := $(filter %.c %.cpp,$(USER_STYLE))

# Nearly all of clang-tidy's time goes on the standard headers, so it reads the C++ under each of
# these folders as one file. A file that cannot share one with its neighbours is named apart.
TIDY_BATCHES := libuser sources tools/gpubuf tools/grab recording network gstreamer bench python/src \
	$(addprefix tests/,cards cuda kmod library long process ring stress support)
TIDY_APART := network/absent.cpp bench/alloc.cpp bench/genicam.cpp tests/cuda/declarations.cpp
batch = $(sort $(filter-out $(TIDY_APART),$(filter $(addsuffix /%.cpp,$(1)),$(TIDY_FILES))))

tidy_stamps = $(patsubst %,$(LINT)/%.tidy,$(1))
TIDY_STAMPS := $(TIDY_BATCHES:%=$(LINT)/%.batch) \
	$(call tidy_stamps,$(filter-out $(call batch,$(TIDY_BATCHES)),$(TIDY_FILES)))

stamp = mkdir -p $(@D) && touch $@

.PHONY: lint format
lint: ## Run the linters
lint: $(addprefix $(LINT)/,clang-format shellcheck ruff-mypy checkpatch) $(TIDY_STAMPS) $(LINT)/sparse
	scripts/make-ptx --check

format: ## Reformat the C, C++, CUDA and Python
	clang-format -i $(USER_STYLE)
	$(VENV)/bin/ruff format --quiet $(PYTHON_FILES)

$(LINT)/clang-format: $(USER_STYLE) .clang-format
	@echo "  LINT  clang-format"
	clang-format --dry-run --Werror $(USER_STYLE)
	$(stamp)

$(LINT)/shellcheck: $(SHELL_FILES)
	@echo "  LINT  shellcheck"
	shellcheck --external-sources --source-path=SCRIPTDIR:. $^
	$(stamp)

# The package is checked where it is installed, because its stubs are made by its build.
$(LINT)/ruff-mypy: MYPY = MYPYPATH=$(BUILD)/python/site $(VENV)/bin/mypy --no-error-summary \
	--cache-dir $(LINT)/mypy
$(LINT)/ruff-mypy: $(PYTHON_FILES) pyproject.toml scripts/requirements.txt \
	$(filter python/%,$(LINTED)) | python-package
	@echo "  LINT  ruff, mypy"
	$(VENV)/bin/ruff check --quiet --no-cache $(PYTHON_FILES)
	$(VENV)/bin/ruff format --quiet --no-cache --diff $(PYTHON_FILES)
	$(MYPY) $(filter-out python/% tests/%,$(PYTHON_FILES))
	$(MYPY) --strict --allow-any-generics --package gpubuf
	$(stamp)

# Both ignored kinds fire on any test of the kernel's version, which compat.h cannot do without.
$(LINT)/checkpatch: $(KERNEL_STYLE)
	@echo "  LINT  checkpatch"
	folder=$$(scripts/fetch-kernel checkpatch) && \
		$$folder/checkpatch.pl --no-tree --quiet --terse --no-summary --show-types \
		--ignore LINUX_VERSION_CODE,CONSTANT_COMPARISON --file $?
	$(stamp)

# In the guests' own folder and under their lock, so that the modules are compiled once.
$(LINT)/sparse: $(KERNEL_STYLE)
	@echo "  LINT  sparse"
	+folder=$$(scripts/fetch-kernel 6.12) && modules=$(abspath $(BUILD))/guest/$$(cat $$folder/release) && \
		mkdir -p $$modules && flock $$modules.lock $(MAKE) guest-modules WERROR=-Werror \
		KERNEL_HEADERS=$$folder/headers KMOD_BUILD=$$modules C=2 CF=-Wsparse-error
	$(stamp)

$(LINT)/python/%: INCLUDES += $(addprefix -isystem ,$(shell $(PYTHON) -c \
	'import nanobind, sysconfig; print(nanobind.include_dir(), sysconfig.get_path("include"))'))

$(LINT)/gstreamer% $(LINT)/tests/gstreamer/%: INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags gstreamer-video-1.0))
$(LINT)/examples/recipes/opencv_%: INCLUDES += -isystem /usr/include/opencv4
$(LINT)/bench/genicam%: INCLUDES += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags aravis-0.8))

# clang-tidy cannot list the headers that a file reads, so the preprocessor does.
$(LINT)/%.tidy: LANGUAGE_FLAGS = $(if $(filter %.c,$*),$(C_LANGUAGE),$(CXX_LANGUAGE))
$(LINT)/%.tidy: % .clang-tidy
	@mkdir -p $(@D) && echo "  TIDY  $<"
	$(CC) $(LANGUAGE_FLAGS) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(LANGUAGE_FLAGS) $(TIDY_FLAGS) $(TIDY_ONLY_FLAGS)
	$(stamp)

# A batch can only pass its files. If it fails, which a name used in two of them also causes, each
# file is judged alone.
$(foreach folder,$(TIDY_BATCHES),$(eval $(LINT)/$(folder).batch: $(call batch,$(folder))))
$(LINT)/%.batch: BATCH_FLAGS = $(CXX_LANGUAGE) $(TIDY_FLAGS) -iquote .
$(LINT)/%.batch: .clang-tidy
	@mkdir -p $(@D) && echo "  TIDY  $*/"
	printf '#include "%s"\n' $(call batch,$*) >$@.cpp
	$(CC) $(BATCH_FLAGS) -MM -MP -MT $@ -MF $@.d $@.cpp
	clang-tidy --quiet --config-file=.clang-tidy $@.cpp -- $(BATCH_FLAGS) $(TIDY_ONLY_FLAGS) \
		>$@.log 2>&1 || { \
		echo "  TIDY  $*/ file by file, which is slower: see $@.log"; \
		$(MAKE) $(call tidy_stamps,$(call batch,$*)); }
	$(stamp)

-include $(wildcard $(addsuffix .d,$(sort $(TIDY_STAMPS) $(call tidy_stamps,$(TIDY_FILES)))))
