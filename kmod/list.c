// SPDX-License-Identifier: GPL-2.0
/* Who holds what: the LIST ioctl, /proc/driver/gpubuf, and fdinfo. */

#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/xarray.h>

#include "gpubuf.h"

#define PROC_PATH	"driver/" KBUILD_MODNAME

/* By id. A buffer is removed before it is freed, so xa_lock is enough to read one. */
static DEFINE_XARRAY(buffers);
static atomic_long_t last_id;

static const char * const source_names[] = {
	[GPUBUF_SOURCE_BUDDY] = "buddy",
	[GPUBUF_SOURCE_HUGE] = "huge",
	[GPUBUF_SOURCE_RESERVE] = "reserve",
};

/* Gives a filled buffer its id, which stays 0 on failure. */
int gpubuf_list_add(struct gpubuf_buffer *buf)
{
	int err;

	buf->id = atomic_long_inc_return(&last_id);
	err = xa_insert(&buffers, buf->id, buf, GPUBUF_GFP);
	if (err)
		buf->id = 0;
	return err;
}

void gpubuf_list_remove(struct gpubuf_buffer *buf)
{
	xa_erase(&buffers, buf->id);
}

static void describe(const struct gpubuf_buffer *buf, struct gpubuf_ioc_list *entry)
{
	*entry = (struct gpubuf_ioc_list) {
		.state = kref_read(&buf->ref) ? 0 : GPUBUF_STATE_LINGERING,
		.id = buf->id,
		.segment_size = gpubuf_bytes(buf->seg_pages),
		.segment_count = buf->nr_segs,
		.source = gpubuf_source(buf),
		.owner_uid = from_kuid_munged(current_user_ns(), buf->uid),
		.owner_pid = pid_vnr(buf->pid),
	};
	strscpy(entry->owner_name, buf->comm, sizeof(entry->owner_name));
	strscpy(entry->label, buf->label, sizeof(entry->label));
}

/* Describes the first buffer after @entry->id that the caller may see. */
int gpubuf_list_next(struct gpubuf_ioc_list *entry)
{
	unsigned long id = min_t(u64, entry->id, ULONG_MAX);
	kuid_t uid = current_euid();
	struct gpubuf_buffer *buf;
	bool visible;

	do {
		cond_resched();
		xa_lock(&buffers);
		buf = xa_find_after(&buffers, &id, ULONG_MAX, XA_PRESENT);
		visible = buf && (uid_eq(uid, GLOBAL_ROOT_UID) || uid_eq(uid, buf->uid));
		if (visible)
			describe(buf, entry);
		xa_unlock(&buffers);
	} while (buf && !visible);

	return visible ? 0 : -ENOENT;
}

/* In quotes, and in printable ASCII, so that it can forge no line and no field. */
static void show_text(struct seq_file *m, const char *text)
{
	const u8 *byte;

	seq_putc(m, '"');
	for (byte = text; *byte; byte++) {
		if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
			seq_printf(m, "\\x%02x", *byte);
		else
			seq_putc(m, *byte);
	}
	seq_putc(m, '"');
}

static const char *state_name(const struct gpubuf_ioc_list *entry)
{
	return entry->state & GPUBUF_STATE_LINGERING ? "lingering" : "live";
}

void gpubuf_show_fdinfo(struct seq_file *m, const struct gpubuf_buffer *buf)
{
	struct gpubuf_ioc_list entry;

	describe(buf, &entry);
	seq_printf(m, "gpubuf-id:\t%llu\n", entry.id);
	seq_printf(m, "gpubuf-state:\t%s\n", state_name(&entry));
	seq_printf(m, "gpubuf-size:\t%llu\n", entry.segment_size * entry.segment_count);
	seq_printf(m, "gpubuf-segments:\t%u\n", entry.segment_count);
	seq_printf(m, "gpubuf-source:\t%s\n", source_names[entry.source]);
	seq_printf(m, "gpubuf-uid:\t%u\n", entry.owner_uid);
	seq_printf(m, "gpubuf-pid:\t%u\n", entry.owner_pid);
	seq_puts(m, "gpubuf-label:\t");
	show_text(m, entry.label);
	seq_putc(m, '\n');
}

/* The position is the id of the next buffer to show, and 0 for the heading. */
static void *list_start(struct seq_file *m, loff_t *pos)
{
	struct gpubuf_ioc_list *entry = m->private;

	if (!*pos)
		return SEQ_START_TOKEN;
	entry->id = *pos - 1;
	if (gpubuf_list_next(entry))
		return NULL;
	*pos = entry->id;
	return entry;
}

static void *list_next(struct seq_file *m, void *item, loff_t *pos)
{
	++*pos;
	return list_start(m, pos);
}

static void list_stop(struct seq_file *m, void *item)
{
}

static int list_show(struct seq_file *m, void *item)
{
	const struct gpubuf_ioc_list *entry = item;

	if (item == SEQ_START_TOKEN) {
		seq_puts(m, "id state size segments source uid pid name label\n");
		return 0;
	}

	seq_printf(m, "%llu %s %llu %u %s %u %u ", entry->id, state_name(entry),
		   entry->segment_size * entry->segment_count, entry->segment_count,
		   source_names[entry->source], entry->owner_uid, entry->owner_pid);
	show_text(m, entry->owner_name);
	seq_putc(m, ' ');
	show_text(m, entry->label);
	seq_putc(m, '\n');
	return 0;
}

static const struct seq_operations list_ops = {
	.start = list_start,
	.next = list_next,
	.stop = list_stop,
	.show = list_show,
};

int gpubuf_list_init(void)
{
	if (!proc_create_seq_private(PROC_PATH, 0400, NULL, &list_ops,
				     sizeof(struct gpubuf_ioc_list), NULL))
		return IS_ENABLED(CONFIG_PROC_FS) ? -ENOMEM : 0;
	return 0;
}

void gpubuf_list_exit(void)
{
	remove_proc_entry(PROC_PATH, NULL);
}
