/* Runs a model with one input of floats through ONNX Runtime's C API, and prints its first output.
 *
 *     run MODEL.onnx [/path/to/libopfuse_onnxruntime.so]
 *
 * use_opfuse is all that a program adds. */
#include <onnxruntime_c_api.h>
#include <stdio.h>

#define PROVIDER "OpfuseExecutionProvider"

enum { MOST_AXES = 8 };

static const OrtApi *ort;

static void must(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(EXIT_FAILURE);
    }
}

static void use_opfuse(OrtEnv *env, OrtSessionOptions *options, const char *library)
{
    const char *keys[] = {"priority"}, *values[] = {"normal"};
    const OrtEpDevice *const *devices;
    size_t count;
    must(ort->RegisterExecutionProviderLibrary(env, PROVIDER, library));
    must(ort->GetEpDevices(env, &devices, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), PROVIDER) == 0)
            must(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys,
                                                               values, 1));
}

static float *elements_of(OrtValue *tensor, size_t *count)
{
    void *elements;
    must(ort->GetTensorSizeInBytes(tensor, count));
    must(ort->GetTensorMutableData(tensor, &elements));
    *count /= sizeof(float);
    return elements;
}

/* A sawtooth, with 1 for each open dimension. */
static OrtValue *make_input(const OrtSession *session, OrtAllocator *allocator)
{
    OrtTypeInfo *type;
    const OrtTensorTypeAndShapeInfo *shape;
    OrtValue *input;
    int64_t dims[MOST_AXES];
    size_t rank = 0, count;
    must(ort->SessionGetInputTypeInfo(session, 0, &type));
    must(ort->CastTypeInfoToTensorInfo(type, &shape));
    if (shape)
        must(ort->GetDimensionsCount(shape, &rank));
    if (!shape || rank > MOST_AXES)
        must(ort->CreateStatus(ORT_INVALID_ARGUMENT, "the input must be a tensor of up to 8 axes"));
    must(ort->GetDimensions(shape, dims, rank));
    for (size_t axis = 0; axis < rank; axis++)
        dims[axis] = dims[axis] < 0 ? 1 : dims[axis];
    ort->ReleaseTypeInfo(type);
    must(ort->CreateTensorAsOrtValue(allocator, dims, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                     &input));
    float *elements = elements_of(input, &count);
    for (size_t i = 0; i < count; i++)
        elements[i] = (float)(i % 17) / 8 - 1;
    return input;
}

static void run(OrtSession *session)
{
    OrtAllocator *allocator;
    char *input_name, *output_name;
    size_t count;
    must(ort->GetAllocatorWithDefaultOptions(&allocator));
    must(ort->SessionGetInputName(session, 0, allocator, &input_name));
    must(ort->SessionGetOutputName(session, 0, allocator, &output_name));
    OrtValue *input = make_input(session, allocator), *output = NULL;
    must(ort->Run(session, NULL, (const char *[]){input_name}, (const OrtValue *[]){input}, 1,
                  (const char *[]){output_name}, 1, &output));
    const float *elements = elements_of(output, &count);
    for (size_t i = 0; i < count; i++)
        printf("%.9g\n", elements[i]);
    ort->ReleaseValue(output);
    ort->ReleaseValue(input);
    must(ort->AllocatorFree(allocator, input_name));
    must(ort->AllocatorFree(allocator, output_name));
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: %s MODEL.onnx [PROVIDER.so]\n", argv[0]);
        return EXIT_FAILURE;
    }
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    if (!(ort = OrtGetApiBase()->GetApi(24)))
        return EXIT_FAILURE;
    must(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
    must(ort->CreateSessionOptions(&options));
    if (argc == 3)
        use_opfuse(env, options, argv[2]);
    must(ort->CreateSession(env, argv[1], options, &session));
    run(session);
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(env);
    return EXIT_SUCCESS;
}
