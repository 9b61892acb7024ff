# `make onnxruntime` builds the execution provider. ONNXRUNTIME_INCLUDE may name the folder of ONNX
# Runtime's headers.
ONNXRUNTIME_INCLUDE ?=
ORT_HEADERS ?= $(BUILD)/onnxruntime/include
PROVIDER := $(BUILD)/libopfuse_onnxruntime.so
PROVIDER_OBJECTS := $(call objects,$(sort $(wildcard client/onnxruntime/*.c)))
ORT_USERS := $(PROVIDER_OBJECTS) $(call objects,client/examples/onnxruntime/run.c)

# Without the headers or a way to fetch them, the tests and the linters leave the provider out.
HAS_ORT_HEADERS = $(strip $(ONNXRUNTIME_INCLUDE) $(wildcard $(ORT_HEADERS)) \
	$(shell command -v micromamba || command -v mamba || command -v conda))

.PHONY: onnxruntime
onnxruntime: all $(PROVIDER)

# Once it has been built, it is kept current, installed and packaged.
HAS_PROVIDER := $(wildcard $(PROVIDER))$(filter onnxruntime,$(MAKECMDGOALS))
all: $(if $(HAS_PROVIDER),$(PROVIDER))

$(ORT_HEADERS)/onnxruntime_c_api.h:
	sh client/onnxruntime/headers.sh $(@D) '$(ONNXRUNTIME_INCLUDE)'

$(ORT_USERS): ALL_CPPFLAGS += -isystem $(ORT_HEADERS)
$(ORT_USERS): $(ORT_HEADERS)/onnxruntime_c_api.h

# The archive only adds base and proto. libopfuse lies beside the provider, here and once installed.
$(PROVIDER): $(PROVIDER_OBJECTS) $(BUILD)/libopfuse.so $(CLIENT) client/onnxruntime/exports.map
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,--no-undefined \
		$(if $(filter no,$(RPATH)),,-Wl,-rpath,'$$ORIGIN') \
		-Wl,--version-script=$(filter %.map,$^) $(filter-out %.map,$^) -o $@ \
		$(call libs,$(CLIENT_PACKAGES))
