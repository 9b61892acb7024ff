#include "client/onnxruntime/provider.h"

#include "client/onnxruntime/overrides.h"
#include "client/onnxruntime/report.h"
#include "client/onnxruntime/selection.h"

#pragma GCC diagnostic ignored "-Wunused-parameter" // the API fixes them

struct provider {
    OrtEp base;
    const OrtLogger *logger;
    OrtSessionOptions *options; // a copy of the session's
    struct connection connection;
    bool has_no_daemon;
    size_t nested; // nodes that it has taken in subgraphs
    // Loaded by the latest look at a graph, since only then can a part still be declined.
    struct part *offered;
};

static const char *name(const OrtEp *base)
{
    return PROVIDER_NAME;
}

static void withdraw_offers(struct provider *provider)
{
    for (struct part *part; (part = provider->offered);) {
        provider->offered = part->next;
        part_free(part);
    }
}

// Libraries silence their sessions' logs, and whoever runs one should still hear of this.
static bool has_daemon(struct provider *provider)
{
    if (provider->has_no_daemon)
        return false;
    provider->has_no_daemon = connection_open(&provider->connection) != OPFUSE_OK;
    if (provider->has_no_daemon)
        say(default_logger, ORT_LOGGING_LEVEL_WARNING,
            "ONNX Runtime runs this model without opfuse: %s", opfuse_last_error());
    return !provider->has_no_daemon;
}

static void offer(struct provider *provider, struct outline *outline, const struct choice *choice,
                  OrtEpGraphSupportInfo *support)
{
    const OrtNode **nodes = scratch_new(outline->scratch, const OrtNode *, choice->members.count);
    for (size_t i = 0; nodes && i < choice->members.count; i++)
        nodes[i] = choice->members.items[i]->node;
    choice->part->next = provider->offered;
    provider->offered = choice->part;
    OrtNodeFusionOptions options = {API_VERSION, .drop_constant_initializers = true};
    if (nodes)
        check(outline->scratch, ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
                                    support, nodes, choice->members.count, &options));
}

// Subgraphs come before the graphs that hold them, and one that has lost a part is no longer whole.
// So they have parts only where their node may be out of reach. Before 1.24.4, ONNX Runtime gives
// the parts of different graphs one name, and then fails.
static bool waits_for_its_node(struct scratch *scratch, const OrtGraph *graph)
{
    const OrtNode *parent = NULL;
    check(scratch, ort->Graph_GetParentNode(graph, &parent));
    return parent && (passes_captures() || !ort_is_at_least(24, 4));
}

static OrtStatus *take_nodes(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *support)
{
    struct provider *provider = (struct provider *)base;
    struct scratch scratch = {0};
    struct outline outline;
    withdraw_offers(provider);
    if (!waits_for_its_node(&scratch, graph) && has_daemon(provider) &&
        outline_read(&outline, &scratch, graph)) {
        leave_overridden(&outline, provider->options);
        for (struct choice *choice = choose_parts(&outline, &provider->connection); choice;
             choice = choice->next)
            offer(provider, &outline, choice, support);
        report_choice(provider->logger, &outline, provider->connection.client, &provider->nested);
    }
    bool is_sound = scratch_is_sound(&scratch);
    tree_free(&scratch.tree);
    return is_sound ? NULL : new_status(ORT_EP_FAIL, "%s", scratch.error.message);
}

static struct part *claim_offer(struct provider *provider, struct scratch *scratch,
                                const OrtNode *fused)
{
    for (struct part **link = &provider->offered, *part; (part = *link); link = &part->next)
        if (part_bind(part, scratch, fused)) {
            *link = part->next;
            return part;
        }
    return NULL;
}

static void release_parts(OrtEp *base, OrtNodeComputeInfo **parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        part_free((struct part *)parts[i]);
        parts[i] = NULL;
    }
}

static OrtStatus *compile(OrtEp *base, const OrtGraph **graphs, const OrtNode **fused, size_t count,
                          OrtNodeComputeInfo **parts, OrtNode **context_nodes)
{
    struct provider *provider = (struct provider *)base;
    struct scratch scratch = {0};
    size_t claimed = 0;
    for (struct part *part;
         claimed < count && (part = claim_offer(provider, &scratch, fused[claimed]));)
        parts[claimed++] = &part->base;
    tree_free(&scratch.tree);
    withdraw_offers(provider);
    if (claimed == count)
        return NULL;
    release_parts(base, parts, claimed);
    return new_status(ORT_EP_FAIL, "ONNX Runtime has changed the inputs or outputs of a part");
}

OrtStatus *provider_new(const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **made)
{
    struct settings settings;
    OrtStatus *status = settings_read(&settings, options);
    if (status)
        return status;
    struct provider *provider = calloc(1, sizeof *provider);
    if (!provider)
        return new_status(ORT_FAIL, "out of memory");
    if ((status = ort->CloneSessionOptions(options, &provider->options))) {
        free(provider);
        return status;
    }
    provider->base = (OrtEp){.ort_version_supported = API_VERSION,
                             .GetName = name,
                             .GetCapability = take_nodes,
                             .Compile = compile,
                             .ReleaseNodeComputeInfos = release_parts};
    provider->logger = logger;
    connection_init(&provider->connection, &settings);
    *made = &provider->base;
    return NULL;
}

void provider_free(OrtEp *base)
{
    struct provider *provider = (struct provider *)base;
    withdraw_offers(provider);
    connection_destroy(&provider->connection);
    ort->ReleaseSessionOptions(provider->options);
    free(provider);
}
