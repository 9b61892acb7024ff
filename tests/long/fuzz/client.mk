FUZZ_SOURCES_onnx := tests/long/fuzz/read_model.c
FUZZ_SOURCES_json := tests/long/fuzz/read_model.c

run-fuzz-onnx: seed-onnx
run-fuzz-json: seed-json
run-fuzz-npy: seed-npy

.PHONY: seed-onnx seed-json seed-npy
seed-onnx seed-json seed-npy: seed-%:
	PYTHONPATH=tests $(PYTHON) tests/long/fuzz/client_seeds.py $(FUZZ_BUILD)/corpus/$*
