/* libopfuse: runs operator graphs on an OpenCL device, through the opfuse daemon.
 *
 * Errors    A call that can fail returns an opfuse_status, and opfuse_last_error() says why. The
 *           library never prints, exits or raises a signal.
 * Threads   A client, with its graphs and tensors, is for one thread at a time. Different clients
 *           share nothing, so give each thread its own. Any thread may read or write a tensor's
 *           memory, except while a run that uses it is in flight.
 * fork      A child may make clients of its own. On an inherited client it may call only
 *           opfuse_disconnect, which leaves the parent's connection alone. Every descriptor is
 *           close-on-exec.
 * Options   An options struct starts with its size, and zero is every field's default:
 *               opfuse_load_options options = {sizeof options};
 *           NULL stands for all the defaults. Later releases add fields only at the end.
 */
#ifndef OPFUSE_H
#define OPFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPFUSE_API __attribute__((visibility("default")))
#define OPFUSE_MAX_RANK 8
#define OPFUSE_MAX_PLANES 4

typedef struct opfuse_client opfuse_client;
typedef struct opfuse_graph opfuse_graph;
typedef struct opfuse_tensor opfuse_tensor;

/* The protocol's error codes, then the library's own. Later releases may add more. */
typedef enum opfuse_status {
    OPFUSE_OK = 0,
    OPFUSE_BAD_REQUEST = 1,
    OPFUSE_INVALID_GRAPH = 2,
    OPFUSE_UNSUPPORTED = 3,
    OPFUSE_NEEDS_CONSTANT = 4,
    OPFUSE_LIMIT_EXCEEDED = 5,
    OPFUSE_BUSY = 6, /* try again */
    OPFUSE_PERMISSION_DENIED = 7,
    OPFUSE_NOT_CACHED = 8,
    OPFUSE_COMPILE_FAILED = 9,
    OPFUSE_DEADLINE_EXCEEDED = 10,
    OPFUSE_DEVICE_LOST = 11, /* the run was lost; graphs and tensors still work */
    OPFUSE_INTERNAL = 12,
    OPFUSE_NEEDS_FILES = 13,   /* from opfuse_collect: call opfuse_prepare, and submit again */
    OPFUSE_TOO_SMALL = 14,     /* no effect; each output's tensor has the shape that it needs */
    OPFUSE_STATE_LOST = 15,    /* reset the state, or write the device tensor again */
    OPFUSE_DISCONNECTED = 100, /* no daemon answers; see opfuse_reconnect */
    OPFUSE_NOT_READY = 101     /* from opfuse_collect: no run has finished */
} opfuse_status;

OPFUSE_API const char *opfuse_version(void);
/* As the protocol spells it, such as "invalid_graph". */
OPFUSE_API const char *opfuse_status_name(opfuse_status status);
/* The message of this thread's latest failure. Valid until its next call of the library. */
OPFUSE_API const char *opfuse_last_error(void);

/* Connecting */

/* A private daemon is a child process that serves one client and ends with it. Like any child's,
 * its end makes the kernel send SIGCHLD. */
typedef enum opfuse_daemon {
    OPFUSE_DAEMON_SHARED = 0,
    OPFUSE_DAEMON_PRIVATE = 1,
    OPFUSE_DAEMON_EITHER = 2 /* private only where no socket is named and the system's is absent */
} opfuse_daemon;

typedef struct opfuse_connect_options {
    size_t size;
    const char *socket; /* $OPFUSE_SOCKET, or else /run/opfuse/opfuse.sock */
    opfuse_daemon daemon;
    /* For a private daemon: */
    const char *cache_dir; /* $OPFUSE_CACHE_DIR, or else opfuse in the user's cache folder */
    const char *device;    /* an index or part of a name; $OPFUSE_DEVICE, or else the first GPU */
    const char *config;    /* a file of limits and settings; none */
    const char *program;   /* the opfused that was installed with this library */
} opfuse_connect_options;

OPFUSE_API opfuse_status opfuse_connect(const opfuse_connect_options *options,
                                        opfuse_client **client);
/* Connects again, as after a restart of the daemon, and restores every graph and tensor. Tensors
 * keep their addresses and contents, but what lay on the device gives OPFUSE_STATE_LOST. Runs in
 * flight finish as OPFUSE_DISCONNECTED. If it fails it may be called again; whatever could be
 * restored works meanwhile. */
OPFUSE_API opfuse_status opfuse_reconnect(opfuse_client *client);
/* Frees the client, its graphs and its tensors. Accepts NULL. */
OPFUSE_API void opfuse_disconnect(opfuse_client *client);
/* The name of the daemon's device. */
OPFUSE_API const char *opfuse_device_name(const opfuse_client *client);

/* Graphs */

/* The values are those of ONNX's TensorProto.DataType. */
typedef enum opfuse_dtype {
    OPFUSE_FLOAT32 = 1,
    OPFUSE_UINT8 = 2,
    OPFUSE_INT8 = 3,
    OPFUSE_UINT16 = 4,
    OPFUSE_INT16 = 5,
    OPFUSE_INT32 = 6,
    OPFUSE_INT64 = 7,
    OPFUSE_BOOL = 9,
    OPFUSE_FLOAT16 = 10,
    OPFUSE_FLOAT64 = 11,
    OPFUSE_UINT32 = 12
} opfuse_dtype;

typedef enum opfuse_precision {
    OPFUSE_F32 = 0,
    OPFUSE_F16 = 1,
    OPFUSE_F16_FAST = 2
} opfuse_precision;

/* The dimensions of one input. In a load's `shapes` it fixes those that are open. With `data`, in
 * the input's dtype, it there also turns that input into a constant, as OPFUSE_NEEDS_CONSTANT asks.
 * An input that has a default (in ONNX, an initializer) keeps that, and is no port, unless it is
 * named there. */
typedef struct opfuse_shape {
    const char *name;
    size_t rank;
    int64_t dims[OPFUSE_MAX_RANK];
    const void *data;
} opfuse_shape;

/* An output that stays on the device, as the next run's input. Neither is then a port. With a `*`
 * in both names it stands for every such pair: {"present.*", "past_key_values.*"}. */
typedef struct opfuse_state_pair {
    const char *output, *input;
} opfuse_state_pair;

/* How a frame's pixels lie in memory. As a uint8 port, NV12 and I420 are [height * 3 / 2, width],
 * YUYV is [height, width, 2], and RGB and BGR are [height, width, 3]. */
typedef enum opfuse_pixel_format {
    OPFUSE_NV12 = 0,
    OPFUSE_I420 = 1,
    OPFUSE_YUYV = 2,
    OPFUSE_RGB = 3,
    OPFUSE_BGR = 4
} opfuse_pixel_format;

typedef enum opfuse_fit {
    OPFUSE_STRETCH = 0,
    OPFUSE_LETTERBOX = 1, /* keeps the proportions, in the middle of a border */
    OPFUSE_CROPS = 2      /* the next input, NAME.boxes, is float32 [N, 4]: x0, y0, x1, y1 */
} opfuse_fit;

/* Has an input take a camera's frames, which the device converts, scales and normalises. */
typedef struct opfuse_frame_options {
    size_t size;
    const char *input; /* the first */
    opfuse_pixel_format format;
    int width, height;
    int bt709;      /* rather than BT.601 */
    int full_range; /* rather than limited */
    opfuse_fit fit;
    int fill; /* the border's grey, from 0 to 255 */
    int bgr;  /* the model takes blue first */
    /* A value is (level - mean) * scale, by the model's channels. Where all three scales are 0,
     * they are 1/255 for an input of floats, and else 1. */
    float mean[3], scale[3];
    int model_width, model_height; /* where the model leaves them open */
} opfuse_frame_options;

typedef struct opfuse_load_options {
    size_t size;
    const opfuse_shape *shapes;
    size_t shape_count;
    const char *const *outputs; /* cuts the graph at these tensors */
    size_t output_count;
    opfuse_precision precision;
    int no_fuse;       /* runs each operator by itself */
    int cache_only;    /* fails with OPFUSE_NOT_CACHED rather than compile */
    const char *label; /* the graph's name in status and logs; the file's name */
    /* Sizes to plan for first, which stay open. For a model that takes no ordinary ones. */
    const opfuse_shape *example;
    size_t example_count;
    const opfuse_state_pair *state;
    size_t state_count;
    const opfuse_frame_options *frames;
    size_t frame_count;
} opfuse_load_options;

/* Opens an .onnx, .json or .msgpack file, for the daemon to read. To restore the graph,
 * opfuse_reconnect has it read again, so the file stays open: replace it by renaming, not by
 * writing over it. */
OPFUSE_API opfuse_status opfuse_load_file(opfuse_client *client, const char *path,
                                          const opfuse_load_options *options, opfuse_graph **graph);
/* The same from the bytes of such a file, of which it keeps a copy. They can name no other file. */
OPFUSE_API opfuse_status opfuse_load_memory(opfuse_client *client, const void *bytes, size_t size,
                                            const opfuse_load_options *options,
                                            opfuse_graph **graph);
/* The same from such a file or memfd that is open for reading, which can name no other file either.
 * It keeps a descriptor of its own, so leave the contents as they are. */
OPFUSE_API opfuse_status opfuse_load_fd(opfuse_client *client, int fd,
                                        const opfuse_load_options *options, opfuse_graph **graph);
/* Waits for the client's runs in flight, which can still be collected. Accepts NULL. */
OPFUSE_API void opfuse_unload(opfuse_graph *graph);

/* The library owns the structs below, which live as long as the graph. All but opfuse_property may
 * gain fields. */
typedef struct opfuse_frame_info {
    int model_width, model_height;
    /* For x and y, frame = model * box_scale + box_offset. Both are 0 for crops. */
    double box_scale[2], box_offset[2];
} opfuse_frame_info;

typedef struct opfuse_port {
    const char *name;
    opfuse_dtype dtype;
    size_t rank;
    int64_t dims[OPFUSE_MAX_RANK];          /* -1 where each run gives its own */
    size_t bytes;                           /* 0 for an open port */
    const char *dim_names[OPFUSE_MAX_RANK]; /* of open dimensions, as in the file; else NULL */
    int is_open;                            /* whether each run gives its own shape */
    const opfuse_frame_info *frame;         /* of an input that takes frames; else NULL */
} opfuse_port;

typedef struct opfuse_property {
    const char *key, *value;
} opfuse_property;

/* What an ONNX file says about itself. A text that it lacks is "". */
typedef struct opfuse_metadata {
    const char *producer_name, *producer_version, *graph_name, *domain;
    const char *description, *graph_description;
    int64_t version;
    const opfuse_property *properties; /* its metadata_props */
    size_t property_count;
} opfuse_metadata;

typedef struct opfuse_graph_info {
    size_t input_count, output_count;
    const char *hash;
    int cache_hit;
    int kernels;  /* fused groups */
    int launches; /* in one run */
    int compiled; /* programs that the load built from source */
    const opfuse_metadata *metadata;
    size_t state_count; /* pairs */
    int state_length;   /* positions, after the latest run that succeeded */
} opfuse_graph_info;

OPFUSE_API const opfuse_graph_info *opfuse_info(const opfuse_graph *graph);
/* In the graph's order; NULL past the last. */
OPFUSE_API const opfuse_port *opfuse_input(const opfuse_graph *graph, size_t index);
OPFUSE_API const opfuse_port *opfuse_output(const opfuse_graph *graph, size_t index);

/* Surveys */

typedef struct opfuse_obstacle {
    size_t node;      /* its place among the document's nodes */
    const char *name; /* its own, or that of the node at fault in its subgraphs */
    const char *reason;
} opfuse_obstacle;

/* It may gain fields. */
typedef struct opfuse_survey {
    const opfuse_obstacle *obstacles; /* in the nodes' order */
    size_t obstacle_count;
    /* With no obstacle: a run's arithmetic, and the bytes of its inputs and outputs. Both are -1
     * for a model that takes no ordinary sizes, whose load needs an `example`. */
    int64_t flops, port_bytes;
} opfuse_survey;

/* Asks which nodes would keep opfuse_load_fd from succeeding. It compiles nothing. One obstacle can
 * hide another that depends on it, so ask again about what is left. */
OPFUSE_API opfuse_status opfuse_survey_fd(opfuse_client *client, int fd,
                                          const opfuse_load_options *options,
                                          opfuse_survey **survey);
/* Accepts NULL. */
OPFUSE_API void opfuse_survey_free(opfuse_survey *survey);

/* Tensors */

/* Zeroed, page-aligned memory that the daemon shares. It serves any port of at most that size, of
 * any of the client's graphs. Elements are dense and row-major. */
OPFUSE_API opfuse_status opfuse_tensor_new(opfuse_client *client, size_t bytes,
                                           opfuse_tensor **tensor);

typedef struct opfuse_tensor_options {
    size_t size;
    size_t bytes;
    /* It takes the size of each shape that it is given, by opfuse_tensor_reshape or as a run's
     * output. That may move it and lose its contents. Its memory never shrinks. */
    int grows;
    /* It lies in the device's memory, where only runs write and read it. */
    int on_device;
} opfuse_tensor_options;

OPFUSE_API opfuse_status opfuse_tensor_create(opfuse_client *client,
                                              const opfuse_tensor_options *options,
                                              opfuse_tensor **tensor);

/* Rows of bytes in a memfd or a dma-buf. */
typedef struct opfuse_plane {
    int fd;
    size_t offset, stride; /* in bytes: to the first row, and from each row to the next */
    size_t rows, row_bytes;
} opfuse_plane;

/* A tensor for inputs, in memory that the caller has already. Its bytes are the planes' rows, one
 * after another, as they are at each run, and must be exactly the port's. The descriptors stay the
 * caller's, who may close them. Import each buffer of a pool once, not each frame.
 * A memfd that lacks F_SEAL_SHRINK, or any other file, is copied at each run. */
OPFUSE_API opfuse_status opfuse_tensor_import(opfuse_client *client, const opfuse_plane *planes,
                                              size_t count, opfuse_tensor **tensor);
/* The planes of a frame that starts at the start of `fd`, one after another as V4L2 lays them out.
 * `stride` is the first plane's, or 0 for no padding. For another layout, change their `fd`,
 * `offset` and `stride` afterwards. */
OPFUSE_API opfuse_status opfuse_frame_planes(opfuse_pixel_format format, int width, int height,
                                             int fd, size_t stride,
                                             opfuse_plane planes[OPFUSE_MAX_PLANES], size_t *count);

/* Gives it the shape that an open input takes from it. */
OPFUSE_API opfuse_status opfuse_tensor_reshape(opfuse_tensor *tensor, opfuse_dtype dtype,
                                               size_t rank, const int64_t *dims);
/* Its shape, as last given or written, and sets `rank`. NULL if it has none, as an open output's
 * after a failed run. */
OPFUSE_API const int64_t *opfuse_tensor_dims(const opfuse_tensor *tensor, size_t *rank);
/* NULL for one that is on the device, or imported. */
OPFUSE_API void *opfuse_tensor_data(const opfuse_tensor *tensor);
OPFUSE_API size_t opfuse_tensor_size(const opfuse_tensor *tensor);
/* Waits as opfuse_unload does. Accepts NULL. */
OPFUSE_API void opfuse_tensor_free(opfuse_tensor *tensor);

/* Running */

typedef enum opfuse_priority {
    OPFUSE_LOW = -1,
    OPFUSE_NORMAL = 0,
    OPFUSE_HIGH = 1
} opfuse_priority;

/* What happens to a graph's state before a run. */
typedef enum opfuse_state_action {
    OPFUSE_STATE_CONTINUE = 0,
    OPFUSE_STATE_RESET = 1,  /* to empty, or to zeros where it does not grow */
    OPFUSE_STATE_SHORTEN = 2 /* to its first `state_length` positions */
} opfuse_state_action;

typedef struct opfuse_run_options {
    size_t size;
    opfuse_priority priority;
    double deadline_ms; /* drops a run that has not started by then; 0 for never */
    opfuse_state_action state;
    int state_length;
    /* By the inputs' names, for state with open dimensions that no other input settles. */
    const opfuse_shape *state_shapes;
    size_t state_shape_count;
} opfuse_run_options;

/* Runs the graph and waits. There is a tensor for each input and output, in the graph's order, or
 * NULL for an output that is not wanted. Each output's tensor gets its shape. */
OPFUSE_API opfuse_status opfuse_run(opfuse_graph *graph, opfuse_tensor *const *inputs,
                                    opfuse_tensor *const *outputs,
                                    const opfuse_run_options *options);

/* Does all of opfuse_run but the run: it gets the plan for the inputs' shapes, which may compile,
 * and gives the outputs' tensors their shapes, even those that are too small. A shape that depends
 * on data stays unknown. */
OPFUSE_API opfuse_status opfuse_prepare(opfuse_graph *graph, opfuse_tensor *const *inputs,
                                        opfuse_tensor *const *outputs,
                                        const opfuse_run_options *options);

/* Starts a run without waiting for it. A client's runs of one priority execute in order, and each
 * sees the outputs of those before it. If this succeeds, opfuse_collect gives `tag` back once.
 * It does wait for opfuse_prepare where an open output's tensor grows, and for earlier runs where
 * only their result tells an input's shape, or whether what was lost has been written again. */
OPFUSE_API opfuse_status opfuse_submit(opfuse_graph *graph, opfuse_tensor *const *inputs,
                                       opfuse_tensor *const *outputs,
                                       const opfuse_run_options *options, void *tag);
/* Takes one finished run: sets `tag`, and returns that run's status. Waits up to `timeout_ms`, or
 * without limit for -1. Gives OPFUSE_NOT_READY after that, or at once with no run in flight. */
OPFUSE_API opfuse_status opfuse_collect(opfuse_client *client, int timeout_ms, void **tag);
/* A descriptor for an event loop. When it is readable, call opfuse_collect with a timeout of 0
 * until that gives OPFUSE_NOT_READY. It stays the same across opfuse_reconnect. Do not read it or
 * close it. */
OPFUSE_API int opfuse_fd(const opfuse_client *client);

#ifdef __cplusplus
}
#endif

#endif
