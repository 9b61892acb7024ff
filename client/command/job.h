// A graph file with the options that say how to load it, and the values of its inputs.
#pragma once

#include "client/command/daemon.h"
#include "client/command/paths.h"

struct job_input {
    const char *name;
    const msgpack_object *declared; // its dimensions; NULL where even the rank is open
    bool has_dtype, has_shape, is_constant, is_optional;
    bool is_fixed; // the load gives its shape, so its runs can have no other
    enum dtype dtype;
    struct shape shape;
    const char *file;   // may be NULL
    struct array value; // `bytes` is NULL until it has one
};

// For the dimensions of a name, or where `axis` is not negative, for that axis of that input.
struct job_range {
    const char *name;
    int axis;
    int64_t least, most;
};

// Start one as `struct job job = {.arguments = arguments, .path = path}`.
struct job {
    const struct arguments *arguments;
    const char *path;
    bool needs_weights; // itself, rather than only the daemon
    opfuse_client *client;
    struct opened opened;
    struct model model;            // only its structure; the daemon reads the file for itself
    msgpack_object outputs;        // the names to cut at; nil for none
    LIST(struct job_input) inputs; // with those optional ones that have a file or a shape
    LIST(struct named_dimension {
        const char *name;
        int64_t size;  // -1 where inputs differ in it
        bool is_given; // by --shape, for every input
    })
    dimensions;
    bool lacks_input; // the options give one no file, or no shape
    bool is_open;     // the load leaves dimensions open, or may
    LIST(struct job_range) ranges;
    msgpack_object state;         // output names to input names; nil for none
    msgpack_object frames;        // as --frame gives them; nil for none
    struct model_request request; // the last
    struct reply reply;           // to the latest request
};

// Reads the graph, but not its weights, gives it its frames, and cuts it at --outputs.
bool job_read_graph(struct job *job, struct error *error);
// Then reads the input files, and gives the inputs what shapes it can.
bool job_read_inputs(struct job *job, struct error *error);
void job_free(struct job *job);

// Does both for a command's first operand, connects, calls `work`, and frees it all.
typedef bool job_work(struct job *job, struct error *error);
bool job_do(const struct arguments *arguments, job_work *work, struct error *error);

// The parameters that the options give to `load` and `explain`. Add more with tree_set.
msgpack_object job_keys(struct job *job);
// Makes constants of the inputs that the daemon needs as such.
bool job_send(struct job *job, const char *method, msgpack_object keys, struct error *error);

// Where the graph leaves the input's dimension open, its name, or "" if it has none. Else NULL.
const char *job_open_dimension(struct job *job, const struct job_input *input, int axis);
// The sizes that the graph and the options give the input; -1 for others. False for an unknown
// rank.
bool job_known_shape(struct job *job, const struct job_input *input, struct shape *shape);

struct job_input *job_input_named(const struct job *job, const char *name);
word_list job_output_names(struct job *job);
