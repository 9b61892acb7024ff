#include "client/command/catalog.h"

#include <stddef.h>

// clang-format off
const struct option_entry option_entries[OPTION_COUNT] = {
    [OPTION_INPUT] = {"input", "[NAME=]FILE", "an input: .npy, .pb, PNG or JPEG", 'i', "Options"},
    [OPTION_OUTPUT] = {"output", "[NAME=]FILE", "write an output as .npy", 'o', NULL},
    [OPTION_EXPECT] = {"expect", "[NAME=]FILE", "the right value of an output or inner tensor", 'e',
                       NULL},
    [OPTION_TOLERANCE] = {"tolerance", "ERROR", "the error allowed (1e-4; 2e-2 with halves)", 0,
                          NULL},
    [OPTION_RUNS] = {"runs", "N", "timed runs (10 to 1000, about two seconds' worth)", 0, NULL},
    [OPTION_PROFILE] = {"profile", NULL, "also time each kernel", 0, NULL},
    [OPTION_TRACE] = {"trace", "FILE", "write the kernels' times for Perfetto", 0, NULL},
    [OPTION_JSON] = {"json", NULL, "print JSON", 0, NULL},
    [OPTION_PROMETHEUS] = {"prometheus", NULL, "print metrics in Prometheus's text format", 0, NULL},
    [OPTION_SOURCE] = {"source", NULL, "print the OpenCL source", 0, NULL},
    [OPTION_DOT] = {"dot", NULL, "print a picture for Graphviz", 0, NULL},
    [OPTION_TARGET] = {"target", "NAME", "plan for a device that need not be present", 0, NULL},
    [OPTION_TUNE] = {"tune", "SECONDS", "measure schedules for this long, for each plan", 0, NULL},
    [OPTION_DEVICE_OPTIONAL] = {"device-optional", NULL, "succeed where there is no device", 0,
                                NULL},
    [OPTION_TUNING] = {"tuning", NULL, "list the tuned schedules", 0, NULL},
    [OPTION_MAX_BYTES] = {"max-bytes", "N", "prune to this size (the configured limit)", 0, NULL},
    [OPTION_ALL] = {"all", NULL, "clear the tuning too", 0, NULL},
    [OPTION_SETUP_ONLY] = {"setup-only", NULL, "check no results, and time nothing", 0, NULL},
    [OPTION_TIMEOUT] = {"timeout", "SECONDS", "take a step of this length for a hang (300)", 0,
                        NULL},
    [OPTION_SHAPE] = {"shape", "NAME=DIMS", "fix open dimensions: x=1x3x224x224, or batch=8", 0,
                      "Graph options"},
    [OPTION_OPEN] = {"open", NULL, "keep them open, whatever sizes are given", 0, NULL},
    [OPTION_STATE] = {"state", "OUTPUT=INPUT", "keep on the device: 'present.*=past.*'", 0, NULL},
    [OPTION_FRAME] = {"frame", "[NAME=]FRAME", "take frames: nv12:1920x1080,fit=letterbox", 0, NULL},
    [OPTION_OUTPUTS] = {"outputs", "NAME,...", "cut the graph at these tensors", 0, NULL},
    [OPTION_PRECISION] = {"precision", "f32|f16|f16-fast", "half tensors; fast: half sums too (f32)",
                          0, NULL},
    [OPTION_NO_FUSE] = {"no-fuse", NULL, "run each operator by itself", 0, NULL},
    [OPTION_CACHE_ONLY] = {"cache-only", NULL, "fail rather than compile", 0, NULL},
    [OPTION_SIZE] = {"size", "WIDTHxHEIGHT", "resize to this (the input's, or else the image's)", 0,
                     "Image options; a value is (pixel - mean) * scale, with pixels from 0 to 255"},
    [OPTION_CROP] = {"crop", "FRACTION", "keep proportions, and this much of the centre", 0, NULL},
    [OPTION_MEAN] = {"mean", "M[,M,M]", "for all channels or for each (0)", 0, NULL},
    [OPTION_SCALE] = {"scale", "S[,S,S]", "likewise (1/255; 1 for an integer input)", 0, NULL},
    [OPTION_BGR] = {"bgr", NULL, "put blue first", 0, NULL},
    [OPTION_SOCKET] = {"socket", "FILE", "use this daemon (OPFUSE_SOCKET)", 0, "Daemon options"},
    [OPTION_CACHE_DIR] = {"cache-dir", "DIR", "use the cache in this folder (OPFUSE_CACHE_DIR)", 0,
                          NULL},
    [OPTION_DEVICE] = {"device", "INDEX-OR-NAME", "use this device (OPFUSE_DEVICE)", 0, NULL},
    [OPTION_CONFIG] = {"config", "FILE", "use these limits and settings", 0, NULL},
    [OPTION_HELP] = {"help", NULL, "show this help", 'h', "Help"},
};

#define WITH(option) (UINT64_C(1) << OPTION_##option)
#define GRAPH \
    (WITH(INPUT) | WITH(SHAPE) | WITH(OPEN) | WITH(FRAME) | WITH(OUTPUTS) | WITH(PRECISION) | \
     WITH(NO_FUSE))
#define IMAGES (WITH(SIZE) | WITH(CROP) | WITH(MEAN) | WITH(SCALE) | WITH(BGR))
#define DAEMON (WITH(SOCKET) | WITH(CACHE_DIR) | WITH(DEVICE) | WITH(CONFIG))

const struct command_entry command_entries[COMMAND_COUNT] = {
    [COMMAND_RUN] = {
        "run", "GRAPH", 1, 1, NULL, GRAPH | IMAGES | DAEMON | WITH(OUTPUT) | WITH(CACHE_ONLY),
        "run a graph on input files",
        "Runs an .onnx, .json or .msgpack graph once. Files without a name go to the graph's "
        "inputs or outputs in order, and the input files fix its open dimensions. Without -o, "
        "it prints a summary of each output.",
        {"opfuse run model.onnx -i x.npy -o y.npy",
         "opfuse run model.onnx -i cat.jpg --crop 0.875 --mean 124,116,104 --scale 1/58"}},
    [COMMAND_BENCH] = {
        "bench", "GRAPH", 1, 1, NULL,
        GRAPH | IMAGES | DAEMON | WITH(RUNS) | WITH(PROFILE) | WITH(TRACE) | WITH(JSON) |
            WITH(CACHE_ONLY),
        "time a graph",
        "Times whole runs as a client sees them, after at most three untimed ones. Inputs "
        "without a file are random, and dimensions without a size get an ordinary one. A profile "
        "or a trace comes from further runs.",
        {"opfuse bench model.onnx --precision f16",
         "opfuse bench model.onnx --open --shape batch=1 --shape length=128",
         "opfuse bench model.onnx --profile --trace trace.json"}},
    [COMMAND_EXPLAIN] = {
        "explain", "GRAPH", 1, 1, NULL,
        GRAPH | DAEMON | WITH(STATE) | WITH(JSON) | WITH(SOURCE) | WITH(DOT) | WITH(TARGET),
        "show how a graph is fused and scheduled",
        "Shows which operators go into which kernel and why fusion stopped there, with the "
        "methods, the tiles and the memory plan. Of a graph with open dimensions it shows each "
        "plan, with its conditions. It compiles nothing. `opfuse devices` lists the targets.",
        {"opfuse explain model.onnx --target mali-g610",
         "opfuse explain model.onnx --dot | dot -Tsvg -o model.svg"}},
    [COMMAND_VERIFY] = {
        "verify", "GRAPH", 1, 1, NULL, GRAPH | IMAGES | DAEMON | WITH(EXPECT) | WITH(TOLERANCE),
        "check a graph's results on this device",
        "Compares a graph's results with those of an unfused, plainly scheduled run in f32, or "
        "with given ones, and names the first node that goes wrong. An error is the norm of the "
        "difference over the norm of the reference. Inputs without a file are random.",
        {"opfuse verify model.onnx", "opfuse verify model.onnx -i x.npy --expect y.npy"}},
    [COMMAND_PRECOMPILE] = {
        "precompile", "GRAPH|DIR...", 1, ANY_NUMBER, NULL,
        GRAPH | DAEMON | WITH(STATE) | WITH(TUNE) | WITH(DEVICE_OPTIONAL),
        "fill the cache ahead of time",
        "Compiles each graph, and each in a folder or below it, and pins the results in the "
        "cache. A graph with open dimensions gets the plans for its ordinary sizes, or for the "
        "ranges that --shape gives. It goes on past a bad file. Beside model.onnx may lie "
        "model.onnx.options, with the graph options of one variant on each line. As root, it "
        "first becomes the owner of the cache folder.",
        {"opfuse precompile models", "opfuse precompile model.onnx --tune 60",
         "opfuse precompile model.onnx --shape length=1..512"}},
    [COMMAND_CONVERT] = {
        "convert", "GRAPH FILE", 2, 2, NULL, WITH(OUTPUTS),
        "write a graph as .json or .msgpack",
        "Writes the graph document that the daemon would get, with its constants inside. A FILE "
        "of - is msgpack on standard output. It needs no daemon.",
        {"opfuse convert model.onnx model.msgpack"}},
    [COMMAND_CACHE] = {
        "cache", "list|verify|prune|clear [HASH]|export FILE|import FILE", 1, 2,
        "list|verify|prune|clear|export|import",
        DAEMON | WITH(JSON) | WITH(TUNING) | WITH(MAX_BYTES) | WITH(ALL),
        "manage the cache of compiled kernels",
        "Lists the cached graphs, verifies the checksums, prunes to a size, clears the cache, or "
        "carries binaries and tuning to another device of the same kind. It opens the file "
        "itself, and is safe beside a running daemon. The cache is the system's where the "
        "system's socket exists, and otherwise the user's.",
        {"opfuse cache list", "opfuse cache export fleet.db"}},
    [COMMAND_STATUS] = {
        "status", "", 0, 0, NULL, DAEMON | WITH(JSON) | WITH(PROMETHEUS),
        "show what the daemon is doing",
        "Shows the daemon's clients, graphs, memory, queues, cache hits, restarts and latencies.",
        {"opfuse status", "opfuse status --prometheus"}},
    [COMMAND_DEVICES] = {
        "devices", "", 0, 0, NULL, DAEMON | WITH(JSON),
        "list the OpenCL devices",
        "Lists the devices that this user can reach, with the indices that --device takes, and "
        "the targets that `opfuse explain` knows. It needs no daemon.",
        {"opfuse devices"}},
    [COMMAND_DOCTOR] = {
        "doctor", "", 0, 0, NULL,
        WITH(JSON) | WITH(SETUP_ONLY) | WITH(TIMEOUT) | WITH(SOCKET) | WITH(CACHE_DIR) |
            WITH(DEVICE),
        "check this machine's GPU, drivers and service",
        "Says why OpenCL or the service does not use a GPU that the kernel has, and what to type. "
        "Then, in a private daemon, it checks each family of kernels against the host in each "
        "precision, and times typical layers against the device's peaks. The report can be pasted "
        "into a bug. --socket names the service to ask. The exit status is 1 if it finds a "
        "problem.",
        {"opfuse doctor", "opfuse doctor --setup-only", "opfuse doctor --device cpu --json"}},
};
// clang-format on

const char about_daemons[] =
    "With --socket, a command uses that daemon or fails. With --cache-dir, --device or --config "
    "alone, it starts a private daemon for its own lifetime. With none, it uses the system's "
    "(/run/opfuse/opfuse.sock), or where that path does not exist, a private one on "
    "~/.cache/opfuse.";

const char about_exit_status[] =
    "The exit status is 0 when done, 2 when the call, a file or the graph was refused, and 1 for "
    "anything else.";
