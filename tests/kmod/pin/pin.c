// SPDX-License-Identifier: GPL-2.0
/*
 * For tests only: holds user memory the way NVIDIA's driver holds what CUDA
 * registers, with a long-term write pin that dirties each page as it ends.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/overflow.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/uio.h>

#include "pin.h"

struct pin {
	unsigned long count;
	struct page *pages[];
};

static void pin_drop(struct pin *pin)
{
	unsigned long i;

	for (i = 0; i < pin->count; i++) {
		set_page_dirty_lock(pin->pages[i]);
		unpin_user_page(pin->pages[i]);
		cond_resched();
	}
	kvfree(pin);
}

static struct pin *pin_take(unsigned long address, int count)
{
	struct pin *pin;
	int pinned;

	pin = kvzalloc(struct_size(pin, pages, count), GFP_KERNEL);
	if (!pin)
		return ERR_PTR(-ENOMEM);

	pinned = pin_user_pages_fast(address, count, FOLL_WRITE | FOLL_LONGTERM, pin->pages);
	pin->count = max(pinned, 0);
	if (pinned != count) {
		pin_drop(pin);
		return ERR_PTR(pinned < 0 ? pinned : -EFAULT);
	}
	return pin;
}

static long pin_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct pin_range range;
	struct pin *pin;

	if (cmd != PIN_IOC_PIN)
		return -ENOTTY;
	if (copy_from_user(&range, (void __user *)arg, sizeof(range)))
		return -EFAULT;
	if (!PAGE_ALIGNED(range.address | range.size) || range.size >> PAGE_SHIFT > INT_MAX)
		return -EINVAL;

	pin = pin_take(range.address, range.size >> PAGE_SHIFT);
	if (IS_ERR(pin))
		return PTR_ERR(pin);
	if (cmpxchg(&file->private_data, NULL, pin)) {
		pin_drop(pin);
		return -EBUSY;
	}
	return 0;
}

static ssize_t pin_transfer(struct kiocb *iocb, struct iov_iter *iter)
{
	struct pin *pin = READ_ONCE(iocb->ki_filp->private_data);
	loff_t start = iocb->ki_pos;

	if (!pin)
		return -ENXIO;

	while (iov_iter_count(iter) && iocb->ki_pos >> PAGE_SHIFT < pin->count) {
		struct page *page = pin->pages[iocb->ki_pos >> PAGE_SHIFT];
		size_t offset = offset_in_page(iocb->ki_pos);
		size_t copied;

		if (iov_iter_rw(iter) == READ)
			copied = copy_page_to_iter(page, offset, PAGE_SIZE - offset, iter);
		else
			copied = copy_page_from_iter(page, offset, PAGE_SIZE - offset, iter);
		if (!copied)
			return -EFAULT;
		iocb->ki_pos += copied;
		cond_resched();
	}
	return iocb->ki_pos - start;
}

static int pin_open(struct inode *inode, struct file *file)
{
	/* The misc core leaves its own pointer here. */
	file->private_data = NULL;
	return 0;
}

static int pin_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		pin_drop(file->private_data);
	return 0;
}

static const struct file_operations pin_fops = {
	.owner		= THIS_MODULE,
	.open		= pin_open,
	.release	= pin_release,
	.read_iter	= pin_transfer,
	.write_iter	= pin_transfer,
	.unlocked_ioctl	= pin_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice pin_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= KBUILD_MODNAME,
	.fops	= &pin_fops,
};
module_misc_device(pin_device);

MODULE_DESCRIPTION("Long-term pins, for testing gpubuf");
MODULE_LICENSE("GPL");
