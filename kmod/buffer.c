// SPDX-License-Identifier: GPL-2.0
/*
 * A buffer's life: charged, filled, held by reference, and freed.
 *
 * A pin can outlive the last reference. The buffer then lingers, still charged,
 * until the module's own reference is the only one on every page. Nothing
 * announces the end of a pin, so lingering buffers are polled.
 */

#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

#include "gpubuf.h"

#define LINGER_POLL_INTERVAL	HZ

static void linger_poll(struct work_struct *work);

static DEFINE_MUTEX(linger_lock);
static LIST_HEAD(lingering);
static DECLARE_DELAYED_WORK(linger_work, linger_poll);
static atomic_long_t lingering_pages;
static atomic64_t last_id;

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

static void buffer_destroy(struct gpubuf_buffer *buf)
{
	gpubuf_segments_free(buf);
	gpubuf_uncharge(buf->account, buf->whole.nr_pages);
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

	mutex_lock(&linger_lock);
	list_for_each_entry_safe(buf, next, &lingering, entry) {
		if (!buffer_is_idle(buf))
			continue;
		list_del(&buf->entry);
		atomic_long_sub(buf->whole.nr_pages, &lingering_pages);
		buffer_destroy(buf);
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

	mutex_lock(&linger_lock);
	list_add_tail(&buf->entry, &lingering);
	atomic_long_add(buf->whole.nr_pages, &lingering_pages);
	linger_schedule();
	mutex_unlock(&linger_lock);
}

struct gpubuf_buffer *gpubuf_buffer_create(const struct gpubuf_request *req)
{
	u64 nr_pages = req->seg_pages * req->nr_segs;
	struct gpubuf_account *account;
	struct gpubuf_buffer *buf;
	int err;

	/* Whatever has been unpinned since the last poll must not cause a refusal. */
	linger_reap();

	/* Past this point the sizes are below RAM's, and fit an unsigned long. */
	account = gpubuf_charge(nr_pages);
	if (IS_ERR(account))
		return ERR_CAST(account);

	buf = kvzalloc(struct_size(buf, segs, req->nr_segs), GFP_KERNEL_ACCOUNT);
	if (!buf) {
		gpubuf_uncharge(account, nr_pages);
		return ERR_PTR(-ENOMEM);
	}

	__module_get(THIS_MODULE);
	kref_init(&buf->ref);
	buf->whole.buf = buf;
	buf->whole.nr_pages = nr_pages;
	buf->account = account;
	buf->seg_pages = req->seg_pages;
	strscpy(buf->label, req->label, sizeof(buf->label));

	err = gpubuf_segments_alloc(buf, req);
	if (err) {
		buffer_destroy(buf);
		return ERR_PTR(err);
	}

	buf->id = atomic64_inc_return(&last_id);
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
