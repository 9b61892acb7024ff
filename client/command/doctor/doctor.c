// opfuse doctor
#include "client/command/commands.h"
#include "client/command/doctor/parts.h"
#include "client/command/terminal.h"

#include <math.h>
#include <signal.h>

// A step that compiles nothing gets as long as the daemon gives a device to open.
enum { DEFAULT_SECONDS = 300, BRIEF_SECONDS = 60, DAY_SECONDS = 86400 };

// Sections appear as they are done, since a slow board takes minutes over them all.
static void show(const struct exam *exam, void (*print)(const json_t *report))
{
    progress_stop();
    if (!option_text(exam->arguments, OPTION_JSON))
        print(exam->report);
    fflush(stdout);
}

static json_t *findings_json(struct exam *exam)
{
    json_t *list = json_array();
    list_each (finding, &exam->findings)
        json_array_append_new(list, json_pack("{sb so so so so}", "problem", !finding->is_harmless,
                                              "cause", public_text(exam, finding->cause), "subject",
                                              public_text(exam, finding->subject), "text",
                                              public_text(exam, finding->text), "remedy",
                                              public_text(exam, finding->remedy)));
    return list;
}

// A wrong result's speed is of no interest.
static bool examine_device(struct exam *exam, struct error *error)
{
    const opfuse_connect_options options = {.daemon = OPFUSE_DAEMON_PRIVATE,
                                            .cache_dir =
                                                option_text(exam->arguments, OPTION_CACHE_DIR),
                                            .device = option_text(exam->arguments, OPTION_DEVICE)};
    if (!address_resolve(&exam->address, &options, error))
        return false;
    bool is_right = examine_results(exam);
    show(exam, print_results);
    if (is_right)
        examine_speed(exam);
    show(exam, print_speed);
    return true;
}

static bool examine(struct exam *exam, struct error *error)
{
    progress_start("looking at the drivers");
    if (!examine_setup(exam, error))
        return false;
    progress_start("asking the service");
    examine_service(exam);
    show(exam, print_setup);
    if (exam->has_device && !option_text(exam->arguments, OPTION_SETUP_ONLY) &&
        !examine_device(exam, error))
        return false;
    json_object_set_new(exam->report, "findings", findings_json(exam));
    show(exam, print_findings);
    if (option_text(exam->arguments, OPTION_JSON))
        print_json(json_incref(exam->report));
    int problems = exam_problems(exam);
    return !problems ||
           fail(error, ERROR_INTERNAL, "found %d problem%s", problems, problems > 1 ? "s" : "");
}

bool command_doctor(const struct arguments *arguments, struct error *error)
{
    struct exam exam = {arguments, arguments->arena, .seconds = DEFAULT_SECONDS};
    if (!option_number(arguments, OPTION_TIMEOUT, 0.1, DAY_SECONDS, &exam.seconds, error))
        return false;
    exam.brief_seconds = fmin(exam.seconds, BRIEF_SECONDS);
    exam.report = json_pack("{ss}", "release", OPFUSE_VERSION);
    signal(SIGCHLD, SIG_DFL); // inherited as ignored, it would hide how each step ends
    bool ok = examine(&exam, error);
    progress_stop();
    json_decref(exam.report);
    return ok;
}
