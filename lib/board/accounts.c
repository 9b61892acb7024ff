#include "board/accounts.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct account_ids {
    uid_t uid;
    gid_t gid;
};

struct group_facts {
    const char *name; // NULL for an unknown group
    bool has_service;
};

// From the files, where systemd-sysusers puts it: a name service could hang.
static bool find_service(struct arena *arena, struct account_ids *ids)
{
    FILE *file = fopen(sysroot_path(arena, "/etc/passwd"), "re");
    if (!file)
        return false;
    const struct passwd *entry;
    while ((entry = fgetpwent(file)) && strcmp(entry->pw_name, SERVICE_USER) != 0)
        continue;
    if (entry)
        *ids = (struct account_ids){entry->pw_uid, entry->pw_gid};
    fclose(file);
    return entry;
}

static struct group_facts find_group(struct arena *arena, gid_t gid)
{
    struct group_facts facts = {0};
    FILE *file = fopen(sysroot_path(arena, "/etc/group"), "re");
    if (!file)
        return facts;
    for (const struct group *entry; !facts.name && (entry = fgetgrent(file));) {
        if (entry->gr_gid != gid)
            continue;
        facts.name = arena_printf(arena, "%s", entry->gr_name);
        for (char **member = entry->gr_mem; *member; member++)
            facts.has_service |= strcmp(*member, SERVICE_USER) == 0;
    }
    fclose(file);
    return facts;
}

bool running_as_service(struct arena *arena)
{
    struct account_ids ids;
    return find_service(arena, &ids) && ids.uid == geteuid();
}

// R_OK and W_OK are the bits of a mode's last digit.
static bool allows(mode_t digit, const char *node)
{
    return ((int)digit & node_needs(node)) == node_needs(node);
}

bool service_is_refused(struct arena *arena, const char *node)
{
    struct account_ids ids;
    struct stat info;
    if (!find_service(arena, &ids) || stat(sysroot_path(arena, node), &info) != 0)
        return false;
    bool is_member = info.st_gid == ids.gid || find_group(arena, info.st_gid).has_service;
    return !allows(info.st_mode >> (info.st_uid == ids.uid ? 6 : is_member ? 3 : 0), node);
}

static const char *udev_remedy(struct arena *arena, const char *node)
{
    return arena_printf(arena,
                        "echo '%sKERNEL==\"%s\", GROUP=\"render\", MODE=\"0660\"' | sudo tee -a "
                        "/etc/udev/rules.d/99-gpu.rules && sudo udevadm control --reload && "
                        "sudo udevadm trigger",
                        strstr(node, "/dma_heap/") ? "SUBSYSTEM==\"dma_heap\", " : "",
                        path_name(node));
}

static const char *group_remedy(struct arena *arena, const char *group, bool to_service)
{
    return arena_printf(arena, "sudo usermod --append --groups %s %s", group,
                        to_service ? SERVICE_USER " && sudo systemctl restart opfused"
                                   : "\"$USER\"    # and log in again");
}

struct finding node_is_forbidden(struct arena *arena, const struct gpu *gpu, const char *node,
                                 bool to_service)
{
    struct stat info = {0};
    stat(sysroot_path(arena, node), &info);
    const char *group = find_group(arena, info.st_gid).name;
    bool group_may = group && strcmp(group, "root") != 0 && allows(info.st_mode >> 3, node);
    const char *text =
        arena_printf(arena, "%s may not open %s, which has mode %03o and the group %s",
                     to_service ? "the service's user" : "this user", node, info.st_mode & 0777,
                     group ? group : arena_printf(arena, "%u", info.st_gid));
    return finding_of("permission", gpu_title(arena, gpu), text,
                      group_may ? group_remedy(arena, group, to_service)
                                : udev_remedy(arena, node));
}
