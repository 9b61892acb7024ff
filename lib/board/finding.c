#include "board/finding.h"

#include <stdio.h>

struct finding finding_of(const char *cause, const char *subject, const char *text,
                          const char *remedy)
{
    struct finding finding = {0};
    snprintf(finding.cause, sizeof finding.cause, "%s", cause);
    snprintf(finding.subject, sizeof finding.subject, "%s", subject);
    snprintf(finding.text, sizeof finding.text, "%s", text);
    snprintf(finding.remedy, sizeof finding.remedy, "%s", remedy ? remedy : "");
    return finding;
}
