#include "board/sysroot.h"

#include <ctype.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *sysroot_path(struct arena *arena, const char *path)
{
    const char *root = getenv("OPFUSE_SYSROOT");
    return root ? arena_printf(arena, "%s%s", root, path) : path;
}

path_list sysroot_glob(struct arena *arena, const char *pattern)
{
    path_list paths = {0};
    size_t root_length = strlen(sysroot_path(arena, ""));
    glob_t found;
    if (glob(sysroot_path(arena, pattern), GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            list_push(arena, &paths, arena_printf(arena, "%s", found.gl_pathv[i] + root_length));
    globfree(&found);
    return paths;
}

const char *first_line(struct arena *arena, const char *path)
{
    char line[PATH_MAX];
    FILE *file = fopen(path, "re");
    size_t length = file && fgets(line, sizeof line, file) ? strlen(line) : 0;
    if (file)
        fclose(file);
    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    return arena_string(arena, line, length);
}

const char *sysroot_line(struct arena *arena, const char *path)
{
    return first_line(arena, sysroot_path(arena, path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
