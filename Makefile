PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
COMPILED := pyproject.toml setup.py $(shell find abstat -name '*.pyx' -o -name '*.[ch]')

.PHONY: setup demo test golden lint wheel clean

setup: $(READY)

# In the mode "compat", each start of Python is 8 ms quicker, and the tests make thousands.
$(READY): $(COMPILED)
	@command -v $(firstword $(CC)) >/dev/null || { \
		echo "abstat needs a C compiler to build, and '$(CC)' was not found." >&2; exit 2; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]' --config-settings editable_mode=compat
	touch $@

demo: $(READY)
	$(BIN)/abstat compare --blocks 30 -n 'gzip -6' -n 'gzip -1' \
		'gzip -6 -c /bin/sh' \
		'gzip -1 -c /bin/sh'

test: $(READY)
	$(BIN)/python -m pytest -q -n 3 --dist worksteal

golden: $(READY)
	ABSTAT_UPDATE_GOLDEN=1 $(BIN)/python -m pytest -q tests/test_golden.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# For this machine's processor and Python, and for a C library as new as its own.
wheel: $(READY)
	rm -rf build/wheel dist/*.whl
	$(BIN)/python -m build --outdir build/wheel .
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

clean:
	rm -rf .venv build dist *.egg-info abstat/_launcher
	find abstat -name '*.so' -delete
