PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALLED := .venv/installed

.PHONY: install test demo study

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[export,geo,yolo,dev]"
	touch $@

test: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Each demo gets a new folder, since no command overwrites files.
demo: $(INSTALLED)
	mkdir -p demo
	set -e; folder=$$(mktemp -d demo/XXXX); \
	$(BIN)/damageseg sample $$folder/data --photos 40; \
	$(BIN)/damageseg sample $$folder/new --photos 12 --seed 1; \
	$(BIN)/damageseg fit --config fast.yaml --data.root $$folder/data --data.classes war6 --out $$folder/run; \
	$(BIN)/damageseg predict $$folder/new/images --ckpt_path $$folder/run --out $$folder/predictions; \
	echo "The demo's photos are synthetic. Its report is $$folder/predictions/report.html"

# make study DATA=export.zip [CONFIGS="resnet_*"] [CLASSES=classes.yaml] [EMBEDDER=name] [FLAGS="--trainer.max_epochs 5"]
DATA ?= data
STUDY ?= study
study: $(INSTALLED)
	set -f; $(BIN)/damageseg study "$(DATA)" --out "$(STUDY)" --flags="$(FLAGS)" \
		$(if $(CLASSES),--classes "$(CLASSES)") $(if $(EMBEDDER),--embedder "$(EMBEDDER)") \
		$(if $(CONFIGS),--configs $(CONFIGS))
