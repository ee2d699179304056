// SPDX-License-Identifier: GPL-2.0
/* The caps: on all buffers together, and on each user's. */

#include <linux/cred.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "gpubuf.h"

/* Exists while its user has pages charged. */
struct gpubuf_account {
	struct list_head entry;
	kuid_t uid;
	unsigned long nr_pages;
};

/* Guards the list, each account's nr_pages, and total_pages. */
static DEFINE_SPINLOCK(account_lock);
static LIST_HEAD(accounts);
static unsigned long total_pages;

static int percent_set(const char *text, const struct kernel_param *kp)
{
	unsigned int percent;
	int err;

	err = kstrtouint(text, 10, &percent);
	if (err)
		return err;
	if (percent > 100)
		return -ERANGE;

	WRITE_ONCE(*(unsigned int *)kp->arg, percent);
	return 0;
}

static const struct kernel_param_ops percent_ops = {
	.set = percent_set,
	.get = param_get_uint,
};

static unsigned int max_percent = 50;
module_param_cb(max_percent, &percent_ops, &max_percent, 0644);
MODULE_PARM_DESC(max_percent, "Cap on all buffers, in percent of RAM (default 50)");

static unsigned int user_max_percent = 25;
module_param_cb(user_max_percent, &percent_ops, &user_max_percent, 0644);
MODULE_PARM_DESC(user_max_percent, "Cap on each user but root, in percent of RAM (default 25)");

static unsigned long share_of_ram(unsigned int percent)
{
	return mult_frac(totalram_pages(), percent, 100);
}

static unsigned long total_limit(void)
{
	return share_of_ram(READ_ONCE(max_percent));
}

static unsigned long user_limit(kuid_t uid)
{
	if (uid_eq(uid, GLOBAL_ROOT_UID))
		return total_limit();
	return min(total_limit(), share_of_ram(READ_ONCE(user_max_percent)));
}

static struct gpubuf_account *find_account(kuid_t uid)
{
	struct gpubuf_account *account;

	lockdep_assert_held(&account_lock);
	list_for_each_entry(account, &accounts, entry)
		if (uid_eq(account->uid, uid))
			return account;
	return NULL;
}

/* Charges the buffer's owner for its pages. */
int gpubuf_charge(struct gpubuf_buffer *buf)
{
	unsigned long nr_pages = buf->whole.nr_pages;
	struct gpubuf_account *account, *spare;
	kuid_t uid = buf->uid;

	spare = kzalloc(sizeof(*spare), GPUBUF_GFP);
	if (!spare)
		return -ENOMEM;
	spare->uid = uid;

	spin_lock(&account_lock);
	account = find_account(uid) ?: spare;
	if (total_pages + nr_pages <= total_limit() &&
	    account->nr_pages + nr_pages <= user_limit(uid)) {
		if (account == spare)
			list_add(&account->entry, &accounts);
		account->nr_pages += nr_pages;
		total_pages += nr_pages;
		buf->account = account;
	}
	spin_unlock(&account_lock);

	if (buf->account != spare)
		kfree(spare);
	return buf->account ? 0 : -EDQUOT;
}

/*
 * A small segment spoils the whole aligned block that it starts, and a few
 * thousand would leave no long run anywhere. So a user's cap also counts the rest
 * of each block. That memory is still free, so the total does not.
 *
 * @buf is charged already. A second call may only raise @align_pages.
 */
int gpubuf_charge_gaps(struct gpubuf_buffer *buf, unsigned long align_pages)
{
	u64 nr_segs = buf->whole.nr_pages / buf->seg_pages;
	u64 more = (ALIGN(buf->seg_pages, align_pages) - buf->seg_pages) * nr_segs - buf->gap_pages;
	int err = -EDQUOT;

	if (!more || uid_eq(buf->uid, GLOBAL_ROOT_UID))
		return 0;

	spin_lock(&account_lock);
	if (buf->account->nr_pages + more <= user_limit(buf->uid)) {
		buf->account->nr_pages += more;
		buf->gap_pages += more;
		err = 0;
	}
	spin_unlock(&account_lock);
	return err;
}

/* Takes back whatever has been charged for @buf, which may be nothing. */
void gpubuf_uncharge(struct gpubuf_buffer *buf)
{
	struct gpubuf_account *account = buf->account;

	if (!account)
		return;

	spin_lock(&account_lock);
	total_pages -= buf->whole.nr_pages;
	account->nr_pages -= buf->whole.nr_pages + buf->gap_pages;
	buf->account = NULL;
	buf->gap_pages = 0;
	if (!account->nr_pages) {
		list_del(&account->entry);
		kfree(account);
	}
	spin_unlock(&account_lock);
}

void gpubuf_account_query(struct gpubuf_ioc_query *query)
{
	struct gpubuf_account *account;
	kuid_t uid = current_euid();

	query->total_limit = gpubuf_bytes(total_limit());
	query->user_limit = gpubuf_bytes(user_limit(uid));

	spin_lock(&account_lock);
	account = find_account(uid);
	query->total_used = gpubuf_bytes(total_pages);
	query->user_used = account ? gpubuf_bytes(account->nr_pages) : 0;
	spin_unlock(&account_lock);
}
