# SPDX-License-Identifier: MIT
# The Python wheel, and a copy of it for the tests and the type checker.

VENV = $(shell bash -c '. scripts/lib/common.sh && echo "$$venv"')

# It needs nanobind and scikit-build-core. scripts/install-deps puts them in the venv.
PYTHON ?= $(firstword $(wildcard $(VENV)/bin/python) python3)
PYTHON_SITE := $(BUILD)/python/site
PYTHON_PACKAGE := $(PYTHON_SITE)/gpubuf/__init__.py
PIP = PATH="$(VENV)/bin:$$PATH" $(PYTHON) -m pip --quiet --disable-pip-version-check

$(PYTHON_PACKAGE): pyproject.toml $(wildcard python/*.txt python/src/* python/gpubuf/*.py) \
	$(wildcard libuser/*.?pp libuser/*/*.?pp include/gpubuf/*.h* include/gpubuf/*/*.h*)
	@echo "  WHEEL $(BUILD)/python/dist"
	rm -rf $(BUILD)/python/dist $(PYTHON_SITE)
	$(PIP) wheel --no-build-isolation --no-deps --wheel-dir $(BUILD)/python/dist . \
		--config-settings build-dir=$(abspath $(BUILD))/python/{wheel_tag} \
		--config-settings cmake.define.GPUBUF_WERROR=$(WERROR)
	$(PIP) install --no-index --root-user-action ignore --target $(PYTHON_SITE) \
		$(BUILD)/python/dist/*.whl

test-programs: $(PYTHON_PACKAGE)

.PHONY: wheel bench-python
wheel: $(PYTHON_PACKAGE) ## Build the Python wheel into build/python/dist

bench-python: ## Measure the Python binding beside PyTorch and CuPy; needs both, and a GPU
bench-python: $(PYTHON_PACKAGE)
	PYTHONPATH=$(PYTHON_SITE) python3 bench/python_peers.py $(BENCH_ARGS)
