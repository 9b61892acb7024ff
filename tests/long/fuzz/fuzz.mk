# `make fuzz` runs each tests/long/fuzz/fuzz_NAME.c under libFuzzer, ASan and UBSan; `make fuzz-NAME`
# runs one. A target starts from the files in tests/long/fuzz/seeds/NAME, takes its words from
# tests/long/fuzz/NAME.dict, and links the sources in FUZZ_SOURCES_NAME beside the engine and the readers.
FUZZ_SECONDS ?= 600
FUZZ_BUILD ?= build-fuzz
# Older clang lacks the macro, by which arenas know to make each allocation its own block.
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-D__SANITIZE_ADDRESS__
FUZZERS := $(patsubst tests/long/fuzz/fuzz_%.c,%,$(wildcard tests/long/fuzz/fuzz_*.c))

chosen_fuzzers = $(if $(filter fuzz,$@),$(FUZZERS),$(@:fuzz-%=%))

.PHONY: fuzz $(FUZZERS:%=fuzz-%) $(FUZZERS:%=run-fuzz-%)
fuzz $(FUZZERS:%=fuzz-%): packages-fuzz
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_CFLAGS)' \
		$(chosen_fuzzers:%=$(FUZZ_BUILD)/fuzz_%)
	$(MAKE) $(chosen_fuzzers:%=run-fuzz-%)

$(FUZZERS:%=run-fuzz-%): run-fuzz-%:
	@mkdir -p $(FUZZ_BUILD)/corpus/$*
	$(FUZZ_BUILD)/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ_BUILD)/$*- \
		$(addprefix -dict=,$(wildcard tests/long/fuzz/$*.dict)) $(FUZZ_FLAGS) \
		$(FUZZ_BUILD)/corpus/$* $(wildcard tests/long/fuzz/seeds/$*)

.SECONDEXPANSION:
$(FUZZERS:%=$(BUILD)/fuzz_%): $(BUILD)/fuzz_%: $(BUILD)/obj/tests/long/fuzz/fuzz_%.o \
		$$(call objects,$$(FUZZ_SOURCES_$$*)) $(READER) $(ENGINE)
	$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(ALL_LDFLAGS) $^ -o $@ \
		$(call libs,$(ENGINE_PACKAGES) $(READER_PACKAGES) $(FUZZ_PACKAGES_$*))
