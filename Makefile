VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
ENVIRONMENT ?= environment$(if $(shell command -v nvidia-smi),-cuda).yml
PYTHON ?= python3
IN_VENV := "$(VENV)/bin"
BEFORE := acacia-2021-03 acacia-2021-07 acacia-2022-07
AFTER := acacia-2023-02

.PHONY: env demo test

env: .venv/.installed

# Detectron2 comes only from conda-forge, and not for every platform.
.venv/bin/python:
	$(if $(CONDA),"$(CONDA)" env create --yes --quiet --prefix "$(VENV)" --file $(ENVIRONMENT) ||) \
		$(PYTHON) -m venv --clear .venv

.venv/.installed: pyproject.toml requirements.txt constraints.txt | .venv/bin/python
	$(IN_VENV)/python -m pip install --quiet --requirement requirements.txt
	@$(IN_VENV)/python -c "from dwellings.models.kinds import KINDS; \
		[print(kind.missing()) for kind in KINDS.values() if kind.missing()]"
	@touch $@

data: | env
	$(IN_VENV)/python -m dwellings.demo data

demo: env data
	$(IN_VENV)/dwellings repro
	$(IN_VENV)/dwellings predict $(addprefix data/,$(BEFORE) $(AFTER)) -o 'maps/{name}.gpkg' --overwrite
	@$(IN_VENV)/dwellings results
	@echo "Map: $(CURDIR)/maps/$(AFTER).gpkg"
	@$(IN_VENV)/dwellings report maps/$(AFTER).gpkg -o maps/situation.html --overwrite \
		--title "Acacia, a synthetic camp" --image data/$(AFTER) \
		$(BEFORE:%=--before maps/%.gpkg) --auxiliary-below 5 --occupancy 4-6

test: env
	$(IN_VENV)/ruff check .
	$(IN_VENV)/ruff format --check .
	$(IN_VENV)/mypy
	$(IN_VENV)/lint-imports
	$(IN_VENV)/pytest
