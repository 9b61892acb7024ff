// opfuse run
#include "base/util.h"
#include "client/command/commands.h"
#include "client/command/image.h"
#include "client/command/loaded.h"
#include "client/command/tensor_files.h"
#include "client/command/terminal.h"
#include "read/npy.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SHOWN_VALUES = 16, TOP_COUNT = 5 };

static void print_element(const struct array *array, size_t index)
{
    if (dtype_is_float(array->dtype))
        printf("%.6g", array_get(array, index));
    else
        printf("%" PRId64, array_get_int(array, index));
}

static void print_values(const struct array *array)
{
    size_t count = array_count(array);
    printf("  values");
    for (size_t index = 0; index < count && index < (count > SHOWN_VALUES ? 6 : count); index++) {
        putchar(' ');
        print_element(array, index);
    }
    puts(count > SHOWN_VALUES ? " ..." : "");
}

static void print_statistics(const struct array *array)
{
    size_t count = array_count(array), nans = 0;
    double least = NAN, most = NAN, sum = 0;
    for (size_t index = 0; index < count; index++) {
        double value = array_get(array, index);
        least = fmin(least, value);
        most = fmax(most, value);
        sum += isnan(value) ? 0 : value;
        nans += isnan(value) != 0;
    }
    if (nans < count)
        printf(", min %.6g, max %.6g, mean %.6g", least, most, sum / (double)(count - nans));
    if (nans)
        printf(", %s%zu NaN%s", style(stdout, STYLE_BAD), nans, style(stdout, STYLE_PLAIN));
}

// As a classifier's scores are read. Equal values come in the order of their indices.
static void print_top(const struct array *array)
{
    size_t count = array_count(array), last = count;
    printf("  top %d ", TOP_COUNT);
    for (int place = 0; place < TOP_COUNT; place++) {
        double bound = place ? array_get(array, last) : INFINITY;
        size_t best = count;
        for (size_t index = 0; index < count; index++) {
            double value = array_get(array, index);
            bool is_new = value < bound || (value == bound && (!place || index > last));
            if (is_new && (best == count || value > array_get(array, best)))
                best = index;
        }
        if ((last = best) == count)
            break;
        printf("%s %zu: %.6g", place ? "," : "", best, array_get(array, best));
    }
    putchar('\n');
}

static bool is_long_vector(const struct array *array)
{
    int64_t longest = 0;
    for (int axis = 0; axis < array->shape.rank; axis++)
        longest = max64(longest, array->shape.dims[axis]);
    return longest >= 2 * TOP_COUNT && (size_t)longest == array_count(array);
}

static void summarise(const char *name, const struct array *array)
{
    printf("%s%s%s: %s %s", style(stdout, STYLE_BOLD), name, style(stdout, STYLE_PLAIN),
           dtype_name(array->dtype), shape_text(&array->shape).string);
    print_statistics(array);
    putchar('\n');
    if (array_count(array))
        print_values(array);
    if (dtype_is_float(array->dtype) && is_long_vector(array))
        print_top(array);
}

static bool save(const char *path, const struct array *array, struct error *error)
{
    FILE *file = file_create(path, error);
    if (file)
        npy_write(file, array);
    return (file && file_finish(file, error)) || fail_in(error, "%s", path);
}

static bool check_output_path(const char *path, struct error *error)
{
    bool misleads = is_image_path(path) || has_extension(path, ".pb") ||
                    model_format_of_path(path) != FORMAT_UNKNOWN;
    return !misleads || fail(error, ERROR_BAD_REQUEST,
                             "%s: outputs are written as .npy; end the name with that", path);
}

static bool deliver(const struct job *job, const struct loaded *loaded, const word_list *names,
                    const char **files, struct error *error)
{
    const opfuse_port *port;
    for (size_t i = 0; (port = opfuse_output(loaded->graph, i)); i++) {
        struct array array = loaded_output(loaded, i);
        if (!option_text(job->arguments, OPTION_OUTPUT))
            summarise(printable(job->arguments->arena, port->name), &array);
        for (int j = 0; j < names->count; j++)
            if (files[j] && strcmp(names->items[j], port->name) == 0 &&
                !save(files[j], &array, error))
                return false;
    }
    return true;
}

static bool run(struct job *job, struct error *error)
{
    word_list names = job_output_names(job);
    const char **files = assign_files(job->arguments, OPTION_OUTPUT, &names, names.count, error);
    for (int i = 0; files && i < names.count; i++)
        if (files[i] && !check_output_path(files[i], error))
            return false;
    struct loaded loaded;
    progress_start("loading %s", job->path);
    if (!files || !loaded_open(&loaded, job, job_keys(job), error))
        return false;
    progress_start("running %s", job->path);
    if (!loaded_run(&loaded, error))
        return false;
    progress_stop();
    return deliver(job, &loaded, &names, files, error);
}

bool command_run(const struct arguments *arguments, struct error *error)
{
    return job_do(arguments, run, error);
}
