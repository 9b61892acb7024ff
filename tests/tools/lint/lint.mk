# `make lint` checks the whole tree, and `make lint FILES='a.c b.py'` only those files; `make format`
# takes FILES too. clang-tidy looks again only at what has changed since it passed.
FILES ?= .ci/run $(shell find client daemon debian lib proto kernels systemd tests \
	-name build -prune -o -type f -print 2>/dev/null | sort)
LINT_VENV ?= $(BUILD)/lint/venv

lint_c = $(filter %.c %.h,$(FILES))
lint_python = $(filter %.py,$(FILES))
lint_typed = $(strip $(filter-out tests/% client/python/tests/%,$(lint_python)) \
	$(filter tests/long/edge/%,$(lint_python)))
lint_shell = $(filter %.sh %.bash %.postinst %.postrm .ci/run,$(FILES))
# $(call on,FILES,COMMAND) is nothing where there are no such files.
on = $(if $(1),$(2) $(1))

LINTERS := lint-format lint-includes lint-ruff lint-mypy lint-shell lint-tidy
.PHONY: lint format $(LINTERS) tidy-objects

lint: packages-lint
	@$(MAKE) --no-print-directory --keep-going $(LINTERS)

lint-format:
	@$(call on,$(lint_c),clang-format --dry-run -Werror)

lint-includes:
	@$(call on,$(lint_c),$(PYTHON) tests/tools/lint/includes.py)

lint-ruff: $(LINT_VENV)/bin/ruff
	@$(call on,$(lint_python),$< check --quiet)
	@$(call on,$(lint_python),$< format --quiet --diff)

lint-mypy: $(LINT_VENV)/bin/ruff
	@$(call on,$(lint_typed),$(LINT_VENV)/bin/mypy --config-file tests/tools/lint/mypy.ini \
		--cache-dir $(BUILD)/lint/mypy --no-error-summary)

lint-shell:
	@$(call on,$(lint_shell),shellcheck --external-sources)

lint-tidy:
	@$(MAKE) --silent BUILD=$(BUILD)/lint ORT_HEADERS=$(ORT_HEADERS) \
		CC='sh tests/tools/lint/tidy.sh' tidy-objects

ifeq ($(MAKECMDGOALS),tidy-objects)
tidy-objects: $(filter-out $(if $(HAS_ORT_HEADERS),,$(ORT_USERS)),$(call objects,$(filter %.c,$(FILES))))
$(call objects,$(filter %.c,$(FILES))): .clang-tidy
endif

format: packages-lint
	@$(MAKE) --silent $(LINT_VENV)/bin/ruff
	@$(call on,$(lint_c),clang-format -i)
	@$(call on,$(lint_python),$(LINT_VENV)/bin/ruff check --quiet --fix-only)
	@$(call on,$(lint_python),$(LINT_VENV)/bin/ruff format --quiet)

$(BUILD)/lint/venv/bin/ruff: tests/tools/lint/requirements.txt
	$(PYTHON) -m venv $(BUILD)/lint/venv
	$(@D)/pip install --quiet --requirement $<
	@touch $@
