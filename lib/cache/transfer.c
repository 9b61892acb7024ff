// Carries a cache's contents to another: export and import.
#include "cache/visit.h"

#include "base/folder.h"
#include "base/util.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct {
    const char *read, *write;
} plain_tables[] = {
    {"SELECT * FROM plans", "REPLACE INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"},
    {"SELECT * FROM plan_binaries", "REPLACE INTO plan_binaries VALUES (?, ?)"},
    {"SELECT * FROM kernels", "REPLACE INTO kernels VALUES (?, ?)"},
    {"SELECT * FROM tuning", "REPLACE INTO tuning VALUES (?, ?, ?)"},
    {"SELECT * FROM trials", "REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)"},
};

static void copy_rows(struct database *from, struct database *to, const char *read,
                      const char *write)
{
    sqlite3_stmt *query = database_query(from, read, "");
    while (database_next(from, query)) {
        sqlite3_stmt *insert = database_query(to, write, "");
        for (int i = 0; insert && i < sqlite3_column_count(query); i++)
            sqlite3_bind_value(insert, i + 1, sqlite3_column_value(query, i));
        database_next(to, insert);
    }
}

static void copy_binaries(struct database *from, struct database *to)
{
    struct binary binary;
    sqlite3_stmt *query = database_query(from, "SELECT digest, bytes FROM binaries", "");
    while (database_next(from, query)) {
        if (row_to_binary(query, &binary))
            store_binary(to, &binary);
        else
            database_fail(from, SQLITE_CORRUPT, "a binary fails its checksum");
    }
}

static void copy_uses(struct database *from, struct database *to)
{
    sqlite3_stmt *query = database_query(from, "SELECT plan, pinned FROM uses ORDER BY turn", "");
    while (database_next(from, query))
        mark_used(to, column_text(query, 0), sqlite3_column_int64(query, 1) != 0);
}

// One snapshot of `from`, in one transaction of `to`.
static void copy_all(struct database *from, struct database *to, int64_t max_bytes)
{
    database_run(from, "BEGIN", "");
    database_begin(to);
    copy_binaries(from, to);
    for (size_t i = 0; i < COUNT_OF(plain_tables); i++)
        copy_rows(from, to, plain_tables[i].read, plain_tables[i].write);
    copy_uses(from, to);
    database_commit(from);
    drop_orphans(to);
    if (max_bytes > 0)
        evict(to, max_bytes, NULL);
    if (!database_ok(from))
        database_fail(to, SQLITE_ABORT, "the other file could not be read");
    database_commit(to);
}

static bool export_to(const char *folder, const char *draft, struct cache_summary *summary,
                      struct error *error)
{
    struct database to;
    struct visit visit;
    database_open(&to, draft, ACCESS_WRITE, 0);
    // The folder's owner may have no right to make a journal beside the draft.
    database_run(&to, "PRAGMA journal_mode = MEMORY", "");
    visit_begin(&visit, folder, VISIT_READ);
    copy_all(&visit.database, &to, 0);
    *summary = summarise(&to);
    bool ok = visit_end(&visit, error);
    database_close(&to);
    return ok && (database_ok(&to) || fail(error, ERROR_INTERNAL, "%s", to.message));
}

static bool may_replace(const char *folder, const char *path, struct error *error)
{
    char own[PATH_MAX];
    struct stat target, cache;
    if (stat(path, &target) != 0)
        return true;
    if (!S_ISREG(target.st_mode))
        return fail(error, ERROR_BAD_REQUEST, "%s is not a regular file; name one", path);
    bool is_own = path_join(own, folder, "cache.db") && stat(own, &cache) == 0 &&
                  cache.st_dev == target.st_dev && cache.st_ino == target.st_ino;
    return !is_own || fail(error, ERROR_BAD_REQUEST, "%s is the cache itself", path);
}

bool cache_export(const char *folder, const char *path, struct cache_summary *summary,
                  struct error *error)
{
    if (!may_replace(folder, path, error))
        return false;
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkstemp(draft);
    if (fd < 0)
        return fail(error, ERROR_BAD_REQUEST, "cannot write %s: %s", path, strerror(errno));
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0644 & ~mask);
    close(fd);
    bool ok = export_to(folder, draft, summary, error) &&
              (rename(draft, path) == 0 || fail(error, ERROR_INTERNAL, "%s", strerror(errno)));
    if (!ok)
        unlink(draft);
    return ok || fail_in(error, "cannot export to %s", path);
}

static bool may_import(const char *folder, const char *path, struct error *error)
{
    struct stat info;
    if (stat(folder, &info) == 0 && geteuid() != 0 && geteuid() != info.st_uid)
        return fail(error, ERROR_PERMISSION_DENIED,
                    "binaries are code, so only the owner of %s (uid %u) or root may import",
                    folder, info.st_uid);
    if (stat(path, &info) != 0)
        return fail(error, ERROR_BAD_REQUEST, "cannot import %s: %s", path, strerror(errno));
    return S_ISREG(info.st_mode) ||
           fail(error, ERROR_BAD_REQUEST, "cannot import %s: it is not a regular file", path);
}

bool cache_import(const char *folder, const char *path, int64_t max_bytes,
                  struct cache_summary *summary, struct error *error)
{
    if (!may_import(folder, path, error))
        return false;
    struct database from;
    database_open(&from, path, ACCESS_READ, COMMAND_LOCK_WAIT_MS);
    database_check(&from);
    check_binaries(&from);
    *summary = summarise(&from);
    bool ok = true;
    if (database_ok(&from)) {
        struct visit visit;
        visit_begin(&visit, folder, VISIT_CREATE);
        copy_all(&from, &visit.database, max_bytes);
        memcpy(summary->repair, visit.repair, sizeof visit.repair);
        ok = visit_end(&visit, error);
    }
    database_close(&from);
    return database_ok(&from)
               ? ok
               : fail(error, ERROR_BAD_REQUEST,
                      "cannot import %s: %s; it should come from `opfuse cache export`", path,
                      from.message);
}
