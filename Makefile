# Every target installs what it needs. Without uv on the PATH, it goes into .tools/.
UV := $(shell command -v uv 2>/dev/null || echo .tools/uv/bin/uv)

.PHONY: demo test lint install

demo: install
	@.venv/bin/doable demo

test: install
	.venv/bin/pytest -q -n 2 --dist loadfile

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

install: $(UV)
	@$(UV) sync --quiet
	@.venv/bin/python -m compileall -q src

# Run from elsewhere, since pyenv would hold this folder to a Python that may not be installed yet.
.tools/uv/bin/uv:
	cd / && PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --target "$(CURDIR)/.tools/uv" uv
