// What ONNX Runtime calls when a program registers the library.
#include "client/onnxruntime/provider.h"

OPFUSE_API OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base,
                                        const OrtLogger *logger, OrtEpFactory **factories,
                                        size_t room, size_t *count);
OPFUSE_API OrtStatus *ReleaseEpFactory(OrtEpFactory *factory);

#pragma GCC diagnostic ignored "-Wunused-parameter" // the API fixes them

static const char *name(const OrtEpFactory *factory)
{
    return PROVIDER_NAME;
}

static const char *vendor(const OrtEpFactory *factory)
{
    return "opfuse";
}

static uint32_t vendor_id(const OrtEpFactory *factory)
{
    return 0;
}

static const char *version(const OrtEpFactory *factory)
{
    return OPFUSE_VERSION;
}

// A provider must name a device that ONNX Runtime has found. Tensors come and go in the host's
// memory, so that is the CPU, whatever the daemon runs on.
static OrtStatus *find_devices(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                               size_t device_count, OrtEpDevice **ours, size_t room, size_t *count)
{
    *count = 0;
    for (size_t i = 0; room && i < device_count; i++)
        if (ort->HardwareDevice_Type(devices[i]) == OrtHardwareDeviceType_CPU) {
            OrtStatus *status =
                ort->GetEpApi()->CreateEpDevice(factory, devices[i], NULL, NULL, ours);
            *count = !status;
            return status;
        }
    return NULL;
}

static OrtStatus *create_provider(OrtEpFactory *factory, const OrtHardwareDevice *const *devices,
                                  const OrtKeyValuePairs *const *metadata, size_t device_count,
                                  const OrtSessionOptions *options, const OrtLogger *logger,
                                  OrtEp **provider)
{
    return provider_new(options, logger, provider);
}

static void release_provider(OrtEpFactory *factory, OrtEp *provider)
{
    provider_free(provider);
}

static OrtStatus *no_allocator(OrtEpFactory *factory, const OrtMemoryInfo *memory,
                               const OrtKeyValuePairs *options, OrtAllocator **allocator)
{
    *allocator = NULL;
    return NULL;
}

static void release_allocator(OrtEpFactory *factory, OrtAllocator *allocator)
{
}

static OrtStatus *no_transfers(OrtEpFactory *factory, OrtDataTransferImpl **transfers)
{
    *transfers = NULL;
    return NULL;
}

static bool has_streams(const OrtEpFactory *factory)
{
    return false;
}

OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base,
                             const OrtLogger *logger, OrtEpFactory **factories, size_t room,
                             size_t *count)
{
    static OrtEpFactory factory = {.ort_version_supported = API_VERSION,
                                   .GetName = name,
                                   .GetVendor = vendor,
                                   .GetVendorId = vendor_id,
                                   .GetVersion = version,
                                   .GetSupportedDevices = find_devices,
                                   .CreateEp = create_provider,
                                   .ReleaseEp = release_provider,
                                   .CreateAllocator = no_allocator,
                                   .ReleaseAllocator = release_allocator,
                                   .CreateDataTransfer = no_transfers,
                                   .IsStreamAware = has_streams};
    if (!ort_start(base, logger))
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "opfuse needs ONNX Runtime 1.24 or later");
    *count = room > 0;
    if (room)
        *factories = &factory;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
    return NULL;
}
