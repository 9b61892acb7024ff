FUZZ_SOURCES_onnx := tests/fuzz/send_model.c
FUZZ_SOURCES_json := tests/fuzz/send_model.c

run-fuzz-onnx: seed-onnx
run-fuzz-json: seed-json
run-fuzz-npy: seed-npy

.PHONY: seed-onnx seed-json seed-npy
seed-onnx seed-json seed-npy: seed-%:
	PYTHONPATH=tests $(PYTHON) tests/fuzz/client_seeds.py $(FUZZ_BUILD)/corpus/$*
