# Each target makes the environment in .venv and builds the kernels, if that is needed.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip --quiet --disable-pip-version-check
export PATH := $(CURDIR)/$(BIN):$(PATH)
SOURCES := pyproject.toml setup.py $(wildcard cython_kernels/*/*)
STUBS := $(subst /,.,$(basename $(wildcard w2vbench/*.pyi)))

.PHONY: eval test lint gate baseline bench sanitize installs oldest

eval: .venv/built
	$(BIN)/python -m w2vbench.eval $(ARGS)

test: .venv/built .venv/tools
	$(BIN)/pytest -q $(ARGS)

lint: .venv/built .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint cython_kernels/*/*.pyx cython_kernels/*/*.pxd
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml --ignore-missing-stub \
		--allowlist .ci/stubtest-allowlist.txt $(STUBS)

# The regression gate; and the command that stores its figures for this processor.
gate: .venv/built
	$(BIN)/python eval/gate.py eval/baseline.json

baseline: .venv/built
	$(BIN)/python eval/gate.py eval/baseline.json --save

bench: .venv/built .venv/tools
	$(BIN)/pytest -q eval/benchmarks $(ARGS)

# The tests, with a long round of fuzzing, on a build with AddressSanitizer and UBSan. Needs GCC.
sanitize: .venv/built .venv/tools
	rm -rf build/sanitized && mkdir -p build/sanitized
	cp -r $(filter-out cython_kernels/%,$(SOURCES)) README.md LICENSE \
		cython_kernels w2vbench tests eval docs build/sanitized
	cd build/sanitized && rm -f w2vbench/*.so && \
	CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all" W2VBENCH_CFLAGS="-O1 -g1" \
		../../$(PIP) install --no-deps --target site . && \
	rm -r w2vbench && \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc PYTHONPATH=$$PWD/site \
		W2VBENCH_FUZZ_ROUNDS=30000 ../../$(BIN)/pytest -q --capture=sys $(ARGS)

# Installs a wheel, an sdist and the last commit, each in a new environment, and runs the main job.
installs: .venv/tools
	rm -rf dist && $(BIN)/python -m build
	PYTHON=$(PYTHON) .ci/install dist/*.whl
	PYTHON=$(PYTHON) .ci/install dist/*.tar.gz
	PYTHON=$(PYTHON) .ci/install "git+file://$(CURDIR)"

# Installs w2vbench beside the graph libraries that `patch_gensim` serves, as plain pip resolves
# them. Then runs the tests there, on the oldest NumPy and gensim that are allowed.
oldest:
	rm -rf build/oldest && $(PYTHON) -m venv build/oldest
	build/oldest/bin/pip install --quiet . node2vec pecanpy
	build/oldest/bin/pip install --quiet numpy==1.26.4 gensim==4.3.3 'pyarrow<21' -r requirements-dev.txt
	build/oldest/bin/pytest -q $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/built: $(SOURCES) | $(BIN)/pip
	$(PIP) install --editable ".[html]"
	touch $@

# node2vec asks for NumPy 1, though it runs on NumPy 2.
.venv/tools: requirements-dev.txt | $(BIN)/pip
	$(PIP) install --requirement requirements-dev.txt
	$(PIP) install --no-deps node2vec
	touch $@
