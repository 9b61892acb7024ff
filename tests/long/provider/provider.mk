# PROVIDER_CHECKS holds names and options: see `make test-provider PROVIDER_CHECKS=--help`.
.PHONY: test-provider
test-provider: packages-bench
	$(MAKE) onnxruntime
	python=$(BENCH_PYTHON) && OPFUSE_BUILD=$(abspath $(BUILD)) $$python tests/long/provider \
		$(PROVIDER_CHECKS)
