FUZZ_SOURCES_config := daemon/config.c daemon/quota.c
FUZZ_SOURCES_graph := tests/long/fuzz/mutate_msgpack.c
FUZZ_SOURCES_request := $(FUZZ_SOURCES_config) tests/long/fuzz/mutate_msgpack.c daemon/request.c \
	daemon/registry.c daemon/ledger.c daemon/front/intake.c daemon/executor/run_request.c \
	daemon/executor/ports.c daemon/executor/planes.c daemon/executor/queued_run.c
FUZZ_PACKAGES_config := inih
FUZZ_PACKAGES_request := inih

run-fuzz-config: seed-config
run-fuzz-graph: seed-graph
run-fuzz-graph: FUZZ_FLAGS += -mutate_depth=2 -max_len=6000
run-fuzz-import: seed-import
run-fuzz-request: seed-request

.PHONY: seed-config seed-graph seed-request
seed-config seed-graph seed-request: seed-%: all
	OPFUSE_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) tests/long/fuzz/daemon_seeds.py $(FUZZ_BUILD)/corpus/$*

# Small pages, so that mutations fall on rows rather than on empty space.
.PHONY: seed-import
seed-import:
	@mkdir -p $(FUZZ_BUILD)/corpus/import
	rm -f $(FUZZ_BUILD)/corpus/import/seed
	$(PYTHON) -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read() \
		+ "PRAGMA page_size = 512; VACUUM")' $(FUZZ_BUILD)/corpus/import/seed \
		<tests/suites/runtime/release-0.1.sql
