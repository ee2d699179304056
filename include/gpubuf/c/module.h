/* SPDX-License-Identifier: MIT */
/* The module's limits, and who holds its memory. Include <gpubuf/gpubuf.h>. */
#ifndef GPUBUF_C_MODULE_H
#define GPUBUF_C_MODULE_H

#include <gpubuf/c/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sizes are in bytes. */
typedef struct gpubuf_module_info {
    uint32_t struct_size;
    uint32_t abi_version;
    uint64_t total_limit; /* the cap on all users together */
    uint64_t total_used;
    uint64_t user_limit; /* the cap on the caller's user */
    uint64_t user_used;
    uint64_t lingering;    /* in buffers with no references left, but still pinned */
    uint64_t reserve_size; /* set aside at module load; not counted against the caps */
    uint64_t reserve_free;
} gpubuf_module_info;

/*
 * Errors: UNSUPPORTED if the module is not loaded; PERMISSION without access to /dev/gpubuf;
 * PROTOCOL if the module is too old or too new for this library.
 */
int gpubuf_module_get_info(gpubuf_module_info *info);

/*
 * One of the module's buffers. Users choose `owner_name` and `label`, which can hold any bytes, so
 * escape them before printing.
 */
typedef struct gpubuf_module_entry {
    uint32_t struct_size;
    int32_t lingering;  /* 1 if it has no references left, but is still pinned */
    const char *source; /* "buddy", "huge" or "reserve"; a constant */
    uint64_t id;
    uint64_t segment_size;
    uint64_t segment_count;
    uint32_t owner_uid;
    int32_t owner_pid; /* of the process that allocated it, which may have ended */
    char owner_name[16];
    char label[64];
} gpubuf_module_entry;

/*
 * Replaces `entry` with the buffer whose id follows entry->id. Set the id to 0 to start. After the
 * last buffer, the call succeeds and sets the id to 0. Root sees every buffer, and other users
 * their own.
 *
 * Errors: those of gpubuf_module_get_info().
 */
int gpubuf_module_next_entry(gpubuf_module_entry *entry);

#ifdef __cplusplus
}
#endif

#endif
