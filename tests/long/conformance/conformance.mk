CONFORMANCE_PROGRAMS := $(BUILD)/tests/host $(BUILD)/tests/operator_table
CONFORMANCE_VENV ?= $(BUILD)/conformance-venv

$(CONFORMANCE_PROGRAMS): $(BUILD)/tests/%: $(BUILD)/obj/tests/long/conformance/%.o $(ENGINE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(call libs,$(ENGINE_PACKAGES))

test-python: $(CONFORMANCE_PROGRAMS)

.PHONY: conformance conformance-verdicts operator-docs

# CONFORMANCE holds options: see `make conformance CONFORMANCE=--help`.
conformance: packages-suite
	$(MAKE) all $(CONFORMANCE_PROGRAMS) $(CONFORMANCE_VENV)/bin/backend-test-tools
	OPFUSE_BUILD=$(abspath $(BUILD)) $(CONFORMANCE_VENV)/bin/python tests/long/conformance $(CONFORMANCE)

$(BUILD)/conformance-venv/bin/backend-test-tools:
	$(PYTHON) -m venv $(BUILD)/conformance-venv
	$(@D)/pip install --quiet msgpack onnx onnxruntime

# ONNX_TESTDATA may name the libonnx-testdata folder of another release.
conformance-verdicts: all $(CONFORMANCE_PROGRAMS)
	OPFUSE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m long.conformance.verdicts

# The table is the end of its page.
operator-docs: $(BUILD)/tests/operator_table
	sed -i '/^| Operator | From opset /,$$d' docs/operators.md
	$< >>docs/operators.md
