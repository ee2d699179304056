// SPDX-License-Identifier: GPL-2.0
/*
 * Sharing long work between several CPUs.
 *
 * The helpers come from an unbound workqueue, which keeps off the CPUs that
 * isolcpus= and nohz_full= name. padata would do this, but is not exported.
 */

#include <linux/cpumask.h>
#include <linux/sched/signal.h>
#include <linux/topology.h>
#include <linux/workqueue.h>

#include "gpubuf.h"

/* More threads than this only wait for the memory. */
#define MAX_HELPERS		7
/* Less work than this is not worth waking a thread. */
#define MIN_THREAD_PAGES	((unsigned long)SZ_4M >> PAGE_SHIFT)

struct progress {
	const struct gpubuf_jobs *jobs;
	atomic_long_t next;
	atomic_t err;
};

struct helper {
	struct work_struct work;
	struct progress *progress;
};

static struct workqueue_struct *helper_wq;

static void run_jobs(struct progress *progress)
{
	unsigned long index;
	int err;

	while (!atomic_read(&progress->err)) {
		index = atomic_long_fetch_inc(&progress->next);
		if (index >= progress->jobs->count)
			break;
		err = fatal_signal_pending(current) ? -EINTR :
						      progress->jobs->run(progress->jobs->data, index);
		if (err)
			atomic_cmpxchg(&progress->err, 0, err);
		cond_resched();
	}
}

static void help(struct work_struct *work)
{
	run_jobs(container_of(work, struct helper, work)->progress);
}

/*
 * Starts the jobs in order, until one fails or the caller is killed, and returns
 * the first error when all that were started have ended. The caller works too,
 * so it never waits for a helper that has found no CPU to start on.
 */
int gpubuf_run_parallel(const struct gpubuf_jobs *jobs)
{
	unsigned long cpus = cpumask_weight(cpumask_of_node(jobs->node)) ?: num_online_cpus();
	unsigned long threads = min3(cpus, jobs->count, jobs->nr_pages / MIN_THREAD_PAGES);
	unsigned int i, nr_helpers = clamp(threads, 1UL, MAX_HELPERS + 1UL) - 1;
	struct progress progress = { .jobs = jobs };
	struct helper helpers[MAX_HELPERS];

	for (i = 0; i < nr_helpers; i++) {
		helpers[i].progress = &progress;
		INIT_WORK_ONSTACK(&helpers[i].work, help);
		queue_work_node(jobs->node, helper_wq, &helpers[i].work);
	}
	run_jobs(&progress);
	for (i = 0; i < nr_helpers; i++) {
		cancel_work_sync(&helpers[i].work);
		destroy_work_on_stack(&helpers[i].work);
	}
	return atomic_read(&progress.err);
}

/* Runs a job for each granule of each segment. A segment's last granule may be short. */
int gpubuf_run_on_granules(struct gpubuf_buffer *buf, gpubuf_job_fn *run)
{
	const struct gpubuf_jobs jobs = {
		.run = run,
		.data = buf,
		.count = gpubuf_granules(buf->seg_pages) * buf->nr_segs,
		.nr_pages = buf->seg_pages * buf->nr_segs,
		.node = pfn_to_nid(buf->segs[0].pfn),
	};

	return gpubuf_run_parallel(&jobs);
}

int gpubuf_parallel_init(void)
{
	helper_wq = alloc_workqueue(KBUILD_MODNAME, WQ_UNBOUND, 0);
	return helper_wq ? 0 : -ENOMEM;
}

void gpubuf_parallel_exit(void)
{
	destroy_workqueue(helper_wq);
}
