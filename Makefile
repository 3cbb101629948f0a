VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
READY := .venv/ready

# One thread for each of two processes. A file's tests stay together, since they share models.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Stops with the advice in $(2), unless the Python in $(1) has our version.
require = $(1) --version 2>&1 | grep -qF "Python $(VERSION)." || { echo "Stethos needs Python $(VERSION). $(2)" >&2; exit 1; }
REQUIRE_PYTHON = $(call require,$(PYTHON),Install it or give its path: make PYTHON=...)

.PHONY: demo test test-slow image-check wheel-check weights

demo: $(READY)
	$(BIN)/stethos synthesise demo/training_data --patients 90 --seed 1
	$(BIN)/stethos synthesise demo/test_data --patients 30 --seed 2
	STETHOS_PRESET=quick $(BIN)/python train_model.py demo/training_data demo/model
	$(BIN)/python run_model.py demo/model demo/test_data demo/test_outputs
	$(BIN)/python evaluate_model.py demo/test_data demo/test_outputs
	@echo "These patients are synthetic: the scores show that the pipeline works, and nothing about real hearts."
	$(BIN)/stethos demo demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

image-check: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/image-check

wheel-check:
	@$(REQUIRE_PYTHON)
	PYTHON=$(PYTHON) .ci/wheel-check

weights: $(READY)
	$(BIN)/stethos pretrain "$(CINC2016)" stethos/weights/common-paper --preset paper --set epochs=12
	$(BIN)/stethos train "$(CIRCOR)" stethos/weights/heart

$(READY): requirements.txt pyproject.toml
	@$(REQUIRE_PYTHON)
	@[ ! -e $(BIN)/python ] || $(call require,$(BIN)/python,Delete .venv: it was made with another version.)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable '.[train,dev]'
	touch $@
