$(filter $(BUILD)/tests/suites/runtime/%,$(patsubst %.c,$(BUILD)/%,$(wildcard tests/suites/*/test_*.c))): \
	$(call objects,tests/suites/runtime/plans.c)
$(patsubst tests/suites/%.c,run/%,$(wildcard tests/suites/runtime/test_*.c)): $(BUILD)/tests/libtest-driver.so

# Small pages, so that mutations fall on rows rather than on empty space.
fuzz-import: seed-import
.PHONY: seed-import
seed-import:
	@mkdir -p $(FUZZ_BUILD)/corpus/import
	rm -f $(FUZZ_BUILD)/corpus/import/seed
	$(PYTHON) -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.stdin.read() \
		+ "PRAGMA page_size = 512; VACUUM")' $(FUZZ_BUILD)/corpus/import/seed \
		<tests/suites/runtime/release-0.1.sql
