// SPDX-License-Identifier: GPL-2.0
/*
 * A buffer's life: charged, filled, held by reference, and freed.
 *
 * A pin can outlive the last reference. The buffer then lingers, still charged,
 * until the module's own reference is the only one on every page. Nothing
 * announces the end of a pin, so lingering buffers are polled.
 */

#include <linux/cred.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/overflow.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "gpubuf.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define LINGER_POLL_INTERVAL	HZ

static void linger_poll(struct work_struct *work);

static DEFINE_MUTEX(linger_lock);
static LIST_HEAD(lingering);
static DECLARE_DELAYED_WORK(linger_work, linger_poll);
static atomic_long_t lingering_pages;
static unsigned long nr_reaped;	/* written under linger_lock */

/*
 * With no mapping left, nobody can take a lasting reference to a page that has
 * only ours. So a page seen idle stays idle, and the walk resumes where it stopped.
 */
static bool buffer_is_idle(struct gpubuf_buffer *buf)
{
	while (buf->idle_pages < buf->whole.nr_pages) {
		if (page_ref_count(gpubuf_page(buf, buf->idle_pages)) != 1)
			return false;
		if (++buf->idle_pages % GPUBUF_BUDDY_PAGES == 0)
			cond_resched();
	}
	/* Order the last holder's accesses before the pages' next use. */
	smp_mb();
	return true;
}

static void buffer_empty(struct gpubuf_buffer *buf)
{
	gpubuf_segments_free(buf);
	gpubuf_uncharge(buf);
}

static void buffer_destroy(struct gpubuf_buffer *buf)
{
	if (buf->id) {
		gpubuf_list_remove(buf);
		trace_gpubuf_free(buf);
	}
	buffer_empty(buf);
	put_pid(buf->pid);
	kvfree(buf);
	/* The caller's file pins the module, or gpubuf_buffer_exit() waits for it. */
	module_put(THIS_MODULE);
}

static void linger_schedule(void)
{
	queue_delayed_work(system_long_wq, &linger_work, LINGER_POLL_INTERVAL);
}

static void linger_reap(void)
{
	struct gpubuf_buffer *buf, *next;

	if (mutex_lock_killable(&linger_lock))
		return;
	list_for_each_entry_safe(buf, next, &lingering, entry) {
		cond_resched();
		if (!buffer_is_idle(buf))
			continue;
		list_del(&buf->entry);
		atomic_long_sub(buf->whole.nr_pages, &lingering_pages);
		buffer_destroy(buf);
		WRITE_ONCE(nr_reaped, nr_reaped + 1);
	}
	if (!list_empty(&lingering))
		linger_schedule();
	mutex_unlock(&linger_lock);
}

static void linger_poll(struct work_struct *work)
{
	linger_reap();
}

static void buffer_release(struct kref *ref)
{
	struct gpubuf_buffer *buf = container_of(ref, struct gpubuf_buffer, ref);

	if (buffer_is_idle(buf)) {
		buffer_destroy(buf);
		return;
	}

	trace_gpubuf_linger(buf);
	mutex_lock(&linger_lock);
	list_add_tail(&buf->entry, &lingering);
	atomic_long_add(buf->whole.nr_pages, &lingering_pages);
	linger_schedule();
	mutex_unlock(&linger_lock);
}

static int fill_charged(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	return gpubuf_charge(buf) ?: gpubuf_charge_gaps(buf, req->align_pages) ?:
	       gpubuf_segments_alloc(buf, req);
}

/*
 * Small segments leave the reserve to those that need it. A reserve on another
 * node than the caller would like is still better than nothing.
 */
static int buffer_fill(struct gpubuf_buffer *buf, const struct gpubuf_request *req)
{
	bool large = !gpubuf_fits_buddy(req);
	int err, last_err;

	if (large) {
		err = gpubuf_reserve_alloc(buf, req, !req->named_node);
		if (err != -ENOMEM)
			return err;
		buffer_empty(buf);
	}

	err = fill_charged(buf, req);
	if (err != -ENOMEM && !(err == -EDQUOT && large))
		return err;
	buffer_empty(buf);

	last_err = gpubuf_reserve_alloc(buf, req, !req->strict_node);
	return last_err == -ENOMEM ? err : last_err;
}

struct gpubuf_buffer *gpubuf_buffer_create(const struct gpubuf_request *req)
{
	u64 nr_pages = req->seg_pages * req->nr_segs;
	struct gpubuf_buffer *buf;
	unsigned long reaped;
	int err;

	/* Past any cap. From here on, sizes in pages fit an unsigned long. */
	if (nr_pages > totalram_pages())
		return ERR_PTR(-EDQUOT);

	buf = kvzalloc(struct_size(buf, segs, req->nr_segs), GPUBUF_GFP_ACCOUNT);
	if (!buf)
		return ERR_PTR(-ENOMEM);

	__module_get(THIS_MODULE);
	kref_init(&buf->ref);
	buf->whole.buf = buf;
	buf->whole.nr_pages = nr_pages;
	buf->uid = current_euid();
	buf->pid = get_pid(task_tgid(current));
	get_task_comm(buf->comm, current->group_leader);
	buf->seg_pages = req->seg_pages;
	strscpy(buf->label, req->label, sizeof(buf->label));

	reaped = READ_ONCE(nr_reaped);
	err = buffer_fill(buf, req);
	/* Whatever has been unpinned since the last poll must not cause a refusal. */
	if (err == -EDQUOT || err == -ENOMEM) {
		buffer_empty(buf);
		linger_reap();
		if (READ_ONCE(nr_reaped) != reaped)
			err = buffer_fill(buf, req);
	}
	if (!err)
		err = gpubuf_has_room_to_map(nr_pages) ? gpubuf_list_add(buf) : -ENOMEM;
	if (err) {
		buffer_destroy(buf);
		return ERR_PTR(err);
	}

	trace_gpubuf_alloc(buf);
	return buf;
}

void gpubuf_buffer_get(struct gpubuf_buffer *buf)
{
	kref_get(&buf->ref);
}

/* May sleep. */
void gpubuf_buffer_put(struct gpubuf_buffer *buf)
{
	kref_put(&buf->ref, buffer_release);
}

u64 gpubuf_lingering_bytes(void)
{
	return gpubuf_bytes(atomic_long_read(&lingering_pages));
}

void gpubuf_buffer_exit(void)
{
	cancel_delayed_work_sync(&linger_work);
}
