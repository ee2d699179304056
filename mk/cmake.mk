# SPDX-License-Identifier: MIT
# Runs CMake in $(BUILD), with make's usual variables as its settings.

CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
NVCC ?= $(shell command -v nvcc)
NVCCFLAGS ?= -O2 -arch=all-major
CMOCKA_CFLAGS ?= $(shell pkg-config --cflags cmocka 2>/dev/null)
CMOCKA_LIBS ?= -lcmocka

# It needs nanobind, and for the wheel scikit-build-core. scripts/install-deps puts them in the venv.
PYTHON ?= $(firstword $(wildcard $(VENV)/bin/python) python3)

# CMake looks at a tool only once, so a change of one clears its cache.
TOOLS := CC CXX AR NVCC PYTHON
FLAGS := CPPFLAGS CFLAGS CXXFLAGS NVCCFLAGS LDFLAGS WERROR
SAVED := $(BUILD)/settings.mk

# `make install` installs what was built, although sudo resets PATH and the environment.
ifneq ($(filter install,$(MAKECMDGOALS)),)
-include $(SAVED)
endif

hash := \#
quoted = '$(subst ','\'',$(1))'
assignments = $(foreach name,$(1), \
	$(call quoted,$(name) := $(subst $(hash),\$(hash),$(subst $$,$$$$,$($(name))))))

# The compiler runs in $(BUILD), so paths that are relative to this folder are made absolute.
# $(call absolute,OPTION,WORD) is empty unless WORD is OPTION and such a path.
path_in = $(filter-out /% -%,$(patsubst $(1)%,%,$(filter $(1)%,$(2))))
absolute = $(addprefix $(1),$(abspath $(wildcard $(path_in))))
anchored = $(foreach word,$(1),$(or $(call absolute,,$(word)),$(call absolute,-I,$(word)), \
	$(call absolute,-L,$(word)),$(call absolute,-isystem,$(word)),$(word)))
setting = $(call quoted,-D$(1)=$(call anchored,$(2)))
program = $(if $(1),$(or $(abspath $(shell command -v $(1))),$(error there is no program $(1))))

# QUICK=1 is for the tests. It compiles many sources as one file, and for one GPU architecture.
CMAKE_SETTINGS = -DCMAKE_BUILD_TYPE=None -DCMAKE_UNITY_BUILD=$(if $(QUICK),ON,OFF) \
	$(call setting,CMAKE_C_FLAGS,$(CPPFLAGS) $(CFLAGS)) \
	$(call setting,CMAKE_CXX_FLAGS,$(CPPFLAGS) $(CXXFLAGS)) \
	$(foreach kind,EXE SHARED MODULE,$(call setting,CMAKE_$(kind)_LINKER_FLAGS,$(LDFLAGS))) \
	$(call setting,CMAKE_AR,$(call program,$(AR))) \
	$(call setting,GPUBUF_NVCC,$(call program,$(NVCC))) \
	$(call setting,GPUBUF_NVCC_FLAGS,$(filter-out $(if $(QUICK),-arch=all-major),$(NVCCFLAGS))) \
	$(foreach name,WERROR CMOCKA_CFLAGS CMOCKA_LIBS INSTRUMENT, \
		$(call setting,GPUBUF_$(name),$($(name)))) \
	$(call setting,Python_EXECUTABLE,$(abspath $(shell command -v $(PYTHON)))) \
	$(INSTALL_SETTINGS)

# Every time, so that a changed flag or a newly installed library is noticed. Ninja then rebuilds
# only what that changes.
.PHONY: configured
configured:
	command -v cmake >/dev/null && command -v ninja >/dev/null || { \
		echo "This needs CMake and Ninja: run scripts/install-deps build" >&2; exit 1; }
	mkdir -p $(BUILD)
	[ "$$(printf '%s\n' $(call assignments,$(TOOLS)))" = \
		"$$(head -n $(words $(TOOLS)) $(SAVED) 2>/dev/null)" ] || \
		rm -rf $(BUILD)/CMakeCache.txt $(BUILD)/CMakeFiles
	printf '%s\n' $(call assignments,$(TOOLS) $(FLAGS)) >$(SAVED)
	CC=$(call quoted,$(call anchored,$(CC))) CXX=$(call quoted,$(call anchored,$(CXX))) \
		flock $(BUILD) cmake -S . -B $(BUILD) -G Ninja $(CMAKE_SETTINGS) \
		$(if $(V),,>/dev/null)

# $(call cmake_build,TARGETS). The lock keeps `make -j` from starting two Ninjas in one folder.
# Standard output is left to what is built, such as a benchmark's JSON.
cmake_build = flock $(BUILD) ninja -C $(BUILD) $(filter-out -j,$(filter -j%,$(MAKEFLAGS))) \
	$(if $(V),-v) $(1) >&2

.PHONY: python-package test-programs kmod-test-programs installable
python-package test-programs kmod-test-programs installable: configured
	$(call cmake_build,$@)

# Any file of the build is a target too, as in `make build/tests/ring`.
FILE_GOALS := $(filter-out $(LINT)/% $(FOREIGN_SUITES),$(filter $(BUILD)/%,$(sort $(MAKECMDGOALS))))

.PHONY: file-goals $(FILE_GOALS)
$(FILE_GOALS): file-goals ;
file-goals: configured
	$(call cmake_build,$(FILE_GOALS:$(BUILD)/%=%))
