// opfuse precompile
#include "base/util.h"
#include "client/command/commands.h"
#include "client/command/job.h"
#include "client/command/sizes.h"
#include "client/command/terminal.h"
#include "client/command/variants.h"

#include <errno.h>
#include <fts.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct graph_file {
    const char *path;
    bool in_folder; // rather than named
};

struct batch {
    const struct arguments *arguments;
    struct address address;
    opfuse_client *client;
    double tune_seconds;
    bool unpinned;
    LIST(struct graph_file) files;
    int done, failed, refused;
};

// One load of a graph.
struct attempt {
    const msgpack_object *example; // may be NULL
    double tune_seconds;
};

static void count_failure(struct batch *batch, const struct error *error)
{
    progress_stop();
    report(error);
    batch->failed++;
    batch->refused += is_refusal(error);
}

// Files that root made in the cache would be closed to the daemon, and a model is not trusted.
static bool become_owner(const char *folder, struct error *error)
{
    struct stat status;
    if (geteuid() != 0 || stat(folder, &status) != 0 || status.st_uid == 0)
        return true;
    const struct passwd *owner = getpwuid(status.st_uid);
    gid_t group = owner ? owner->pw_gid : status.st_gid;
    // The owner's groups open the GPU's device nodes.
    if ((owner ? initgroups(owner->pw_name, group) : setgroups(0, NULL)) != 0 ||
        setgid(group) != 0 || setuid(status.st_uid) != 0)
        return fail(error, ERROR_INTERNAL, "cannot become the owner of %s: %s", folder,
                    strerror(errno));
    setenv("HOME", folder, 1);
    return true;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void visit(struct batch *batch, FTS *walk, FTSENT *entry)
{
    struct arena *arena = batch->arguments->arena;
    bool in_folder = entry->fts_level > FTS_ROOTLEVEL;
    int kind = entry->fts_info;
    struct error error;
    if (in_folder && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
    } else if (kind == FTS_DNR || kind == FTS_ERR) {
        fail(&error, ERROR_BAD_REQUEST, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        count_failure(batch, &error);
    } else if (kind != FTS_D && kind != FTS_DP && kind != FTS_DC &&
               (!in_folder || model_format_of_path(entry->fts_name) != FORMAT_UNKNOWN)) {
        list_push(arena, &batch->files,
                  (struct graph_file){arena_printf(arena, "%s", entry->fts_path), in_folder});
    }
}

static void find_graphs(struct batch *batch, const char *operand)
{
    FTS *walk = fts_open((char *[]){(char *)operand, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) {
        list_push(batch->arguments->arena, &batch->files, (struct graph_file){operand, false});
        return;
    }
    for (FTSENT *entry; (entry = fts_read(walk));)
        visit(batch, walk, entry);
    fts_close(walk);
}

// Models come with JSON files of other kinds, such as a tokenizer's.
static bool is_other_document(const struct job *job, const struct graph_file *file)
{
    const msgpack_object *document = &job->model.document;
    return file->in_folder && document->type != MSGPACK_OBJECT_NIL &&
           model_format_of_path(file->path) != FORMAT_ONNX && !map_get(document, "nodes");
}

static bool send_load(struct batch *batch, struct job *job, const struct attempt *attempt, bool pin,
                      struct error *error)
{
    msgpack_object keys = job_keys(job);
    tree_set(&job->model.tree, &keys, "pin", tree_bool(pin));
    if (attempt->tune_seconds > 0)
        tree_set(&job->model.tree, &keys, "tune_s", tree_float(attempt->tune_seconds));
    if (attempt->example)
        tree_set(&job->model.tree, &keys, "example", *attempt->example);
    // A graph may have cost the connection, which should not cost the rest.
    struct link *link = &batch->client->link;
    if ((!link_check(link, true, error) && !link_open(link, &batch->address, error)) ||
        !job_send(job, "load", keys, error))
        return false;
    bool is_kept = true;
    as_bool(map_get(job->reply.result, "kept"), &is_kept);
    if (!is_kept)
        note("its weights could not be kept, so each load will pack them; the daemon's log says "
             "why");
    link_release(link, "unload", "graph", map_int(job->reply.result, "graph", -1));
    return true;
}

// Any user of a shared daemon may fill its cache, but few may pin.
static bool load_pinned(struct batch *batch, struct job *job, const struct attempt *attempt,
                        struct error *error)
{
    if (send_load(batch, job, attempt, !batch->unpinned, error))
        return true;
    if (error->code != ERROR_PERMISSION_DENIED || batch->unpinned || batch->tune_seconds > 0)
        return false;
    batch->unpinned = send_load(batch, job, attempt, false, error);
    if (batch->unpinned)
        note("these entries may be evicted; to pin them, run this as root");
    return batch->unpinned;
}

static bool compile_plan(struct batch *batch, struct job *job, const struct attempt *attempt,
                         const char *title, struct error *error)
{
    int64_t start = monotonic_ns();
    progress_start("%s", title);
    if (!load_pinned(batch, job, attempt, error))
        return false;
    const msgpack_object *result = job->reply.result;
    progress_stop();
    // Tuning has told of each plan already.
    if (attempt->tune_seconds < batch->tune_seconds && !map_int(result, "compiled", 0))
        return true;
    printf("%s: kernels %d, cache %s, compiled %d, %.1f s\n",
           printable(job->arguments->arena, title), (int)map_int(result, "kernels", 0),
           tree_text(&job->model.tree, result, "cache"), (int)map_int(result, "compiled", 0),
           (double)(monotonic_ns() - start) / 1e9);
    fflush(stdout);
    return true;
}

// The first plan is the one that a load with no example makes. A graph that takes no ordinary sizes
// has none such.
static bool compile_plans(struct batch *batch, struct job *job, double tune_seconds,
                          const char *title, struct error *error)
{
    bool has_first = compile_plan(batch, job, &(struct attempt){NULL, tune_seconds}, title, error);
    if (!job->is_open || (!has_first && !(error->code == ERROR_INVALID_GRAPH && job->ranges.count)))
        return has_first;
    struct reply reply = {0};
    progress_start("%s", title);
    const msgpack_object *examples = sizes_list_examples(job, &reply, error);
    bool ok = examples;
    for (size_t i = has_first; ok && i < tree_count(examples); i++)
        ok = compile_plan(batch, job, &(struct attempt){tree_at(examples, i), tune_seconds},
                          arena_printf(job->arguments->arena, "%s, plan %zu of %zu", title, i + 1,
                                       tree_count(examples)),
                          error);
    reply_free(&reply);
    return ok;
}

// Tuning one plan may change the schedules of another, and so the sizes that it accepts.
static bool compile_job(struct batch *batch, struct job *job, const char *title,
                        struct error *error)
{
    return compile_plans(batch, job, batch->tune_seconds, title, error) &&
           (!job->is_open || batch->tune_seconds <= 0 ||
            compile_plans(batch, job, 0, title, error));
}

static void compile_variant(struct batch *batch, const struct graph_file *file,
                            const struct arguments *arguments, const char *variant)
{
    struct arena *arena = arguments->arena;
    struct job job = {.arguments = arguments, .path = file->path, .client = batch->client};
    const char *title = arena_printf(arena, "[%d/%d] %s%s%s", (int)(file - batch->files.items) + 1,
                                     batch->files.count, file->path, *variant ? " " : "", variant);
    struct error error;
    progress_start("%s", title);
    bool read = job_read_graph(&job, &error);
    if (is_other_document(&job, file)) {
        note("%s is not a graph, so it is skipped", file->path);
    } else if (read && job_read_inputs(&job, &error) && compile_job(batch, &job, title, &error)) {
        batch->done++;
    } else {
        if (!strstr(error.message, file->path))
            fail_in(&error, "%s", file->path);
        count_failure(batch, &error);
    }
    job_free(&job);
}

static void compile_file(struct batch *batch, const struct graph_file *file)
{
    struct arena *arena = batch->arguments->arena;
    const char *path = arena_printf(arena, "%s.options", file->path);
    struct error error;
    const char *text = variants_read(arena, path, &error);
    if (!text) {
        fail_in(&error, "%s", path);
        count_failure(batch, &error);
        return;
    }
    word_list lines = split_words(arena, text, "\r\n");
    int variants = 0;
    list_each (line, &lines) {
        word_list words = variant_words(arena, *line);
        struct arguments variant = *batch->arguments;
        variants += words.count > 0;
        if (!variant_parse(&variant, path, &words, &error)) {
            fail_in(&error, "%s", path);
            count_failure(batch, &error);
        } else if (words.count) {
            compile_variant(batch, file, &variant, *line + strspn(*line, " \t"));
        }
    }
    if (!variants)
        compile_variant(batch, file, batch->arguments, "");
}

static bool compile_all(struct batch *batch, struct error *error)
{
    if (!(batch->client = daemon_join(&batch->address, error)))
        return false;
    if (!client_greet(batch->client, error)) {
        // A daemon that answers, but not with its device, has none.
        bool excused = option_text(batch->arguments, OPTION_DEVICE_OPTIONAL) &&
                       batch->client->link.socket >= 0 &&
                       (error->code == ERROR_DEVICE_LOST || error->code == ERROR_BAD_REQUEST);
        if (excused)
            note("nothing was precompiled: %s", error->message);
        return excused;
    }
    list_each (file, &batch->files)
        compile_file(batch, file);
    return true;
}

bool command_precompile(const struct arguments *arguments, struct error *error)
{
    struct batch batch = {.arguments = arguments};
    if (!option_number(arguments, OPTION_TUNE, 0, 86400, &batch.tune_seconds, error) ||
        !daemon_address(arguments, &batch.address, error) ||
        (batch.address.is_private && !become_owner(batch.address.cache_dir, error)))
        return false;
    list_each (operand, &arguments->operands)
        find_graphs(&batch, *operand);
    if (!batch.files.count && !batch.failed)
        note("there is no .onnx, .json or .msgpack file to precompile");
    bool ok = !batch.files.count || compile_all(&batch, error);
    daemon_leave(batch.client);
    if (ok && batch.failed)
        return fail(error, batch.refused == batch.failed ? ERROR_BAD_REQUEST : ERROR_INTERNAL,
                    "%d precompiled, and %d failed as above", batch.done, batch.failed);
    return ok;
}
