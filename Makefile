PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test image-check

demo: $(READY)
	$(BIN)/stethos synthesise demo/training_data --patients 90 --seed 1
	$(BIN)/stethos synthesise demo/test_data --patients 30 --seed 2
	STETHOS_PRESET=quick $(BIN)/python train_model.py demo/training_data demo/model
	$(BIN)/python run_model.py demo/model demo/test_data demo/test_outputs
	$(BIN)/python evaluate_model.py demo/test_data demo/test_outputs
	@echo "These patients are synthetic: the scores show that the pipeline works, and nothing about real hearts."

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

image-check: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/image-check

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable '.[dev]'
	touch $@
