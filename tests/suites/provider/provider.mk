# The provider's tests run in the oldest ONNX Runtime that it supports, and in the newest.
ORT_WHEELS := $(addprefix $(BUILD)/onnxruntime/,oldest newest)

$(BUILD)/onnxruntime/oldest: ORT_RELEASE := ==1.24.*
$(ORT_WHEELS):
	$(PYTHON) -m pip install --quiet --no-compile --no-deps --root-user-action=ignore --target $@ \
		'onnxruntime$(ORT_RELEASE)'

test-python: $(if $(HAS_ORT_HEADERS),$(PROVIDER) $(ORT_WHEELS))
