// SPDX-License-Identifier: GPL-2.0
/*
 * Bus addresses for a PCI card that is driven from user space.
 *
 * Such a card keeps writing after its process has died. So unless DETACH says
 * that the card has stopped, it is stopped here, before its memory goes.
 */

#include <linux/anon_inodes.h>
#include <linux/capability.h>
#include <linux/dma-mapping.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/overflow.h>
#include <linux/pci.h>
#include <linux/sched/signal.h>
#include <linux/security.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "gpubuf.h"
#include "ioctl.h"

/**
 * struct attachment - a buffer mapped for a card
 * @entry:	on the attachments list while @buf is set
 * @buf:	held until the attachment ends, then NULL; guarded by attach_lock
 * @pdev:	held until the file is released
 * @seg_size:	bytes
 * @nr_segs:	mapped entries of @bus_addrs
 * @bus_addrs:	constant once the fd exists, so they can be copied out with no lock
 */
struct attachment {
	struct list_head entry;
	struct gpubuf_buffer *buf;
	struct pci_dev *pdev;
	size_t seg_size;
	unsigned int nr_segs;
	dma_addr_t bus_addrs[];
};

static DEFINE_MUTEX(attach_lock);
static LIST_HEAD(attachments);

/* These two do no DMA of their own, and leave the card to user space. */
static bool is_driven_by_user(struct pci_dev *pdev)
{
	const struct device_driver *driver = pdev->dev.driver;

	device_lock_assert(&pdev->dev);
	return driver && (!strcmp(driver->name, "uio_pci_generic") ||
			  !strcmp(driver->name, "pci-stub"));
}

/* pci-stub lets VFIO have the group, where the DMA API's addresses would mean nothing. */
static bool is_in_foreign_domain(struct pci_dev *pdev)
{
	struct iommu_domain *domain = iommu_get_domain_for_dev(&pdev->dev);

	return domain && (domain->type == IOMMU_DOMAIN_UNMANAGED ||
			  domain->type == IOMMU_DOMAIN_BLOCKED);
}

static void stop_card(struct pci_dev *pdev)
{
	u16 command;

	pci_clear_master(pdev);
	if (pci_device_is_present(pdev) && !pci_wait_for_pending_transaction(pdev))
		pci_warn(pdev, "gpubuf: transactions are still pending\n");
	/* A read's answer cannot pass the writes that the card has already posted. */
	pci_read_config_word(pdev, PCI_COMMAND, &command);
}

static void unmap_segments(struct attachment *att)
{
	struct device *dev = &att->pdev->dev;
	unsigned int i;

	for (i = 0; i < att->nr_segs; i++) {
		dma_sync_single_for_cpu(dev, att->bus_addrs[i], att->seg_size, DMA_BIDIRECTIONAL);
		dma_unmap_page_attrs(dev, att->bus_addrs[i], att->seg_size, DMA_BIDIRECTIONAL,
				     GPUBUF_DMA_SHARED);
		cond_resched();
	}
}

/* Not as a scatterlist: one call gives one range on the bus, of any length. */
static int map_segments(struct attachment *att)
{
	struct device *dev = &att->pdev->dev;
	int err;

	err = gpubuf_dma_check(dev, &att->buf->whole);
	while (!err && att->nr_segs < att->buf->nr_segs) {
		struct page *page = pfn_to_page(att->buf->segs[att->nr_segs].pfn);
		dma_addr_t bus_addr = dma_map_page_attrs(dev, page, 0, att->seg_size,
							 DMA_BIDIRECTIONAL, GPUBUF_DMA_SHARED);

		if (dma_mapping_error(dev, bus_addr)) {
			err = -ENOSPC;
			break;
		}
		dma_sync_single_for_device(dev, bus_addr, att->seg_size, DMA_BIDIRECTIONAL);
		att->bus_addrs[att->nr_segs++] = bus_addr;
		err = fatal_signal_pending(current) ? -EINTR : 0;
		cond_resched();
	}

	if (err)
		unmap_segments(att);
	return err;
}

/* The device lock keeps the driver bound until the notifier can find @att on the list. */
static int attachment_begin(struct attachment *att, unsigned int address_bits)
{
	struct device *dev = &att->pdev->dev;
	u64 usual_mask;
	int err = -EBUSY;

	if (mutex_lock_killable(&dev->mutex))
		return -EINTR;
	if (!is_driven_by_user(att->pdev) || is_in_foreign_domain(att->pdev))
		goto unlock;

	/* Only mapping reads the mask, so the card's next driver finds it as it was. */
	usual_mask = dma_get_mask(dev);
	err = dma_set_mask(dev, GENMASK_ULL(address_bits - 1, 0)) ? -ERANGE : map_segments(att);
	dma_set_mask(dev, usual_mask);
	if (err)
		goto unlock;

	gpubuf_buffer_get(att->buf);
	mutex_lock(&attach_lock);
	list_add(&att->entry, &attachments);
	mutex_unlock(&attach_lock);
unlock:
	device_unlock(dev);
	return err;
}

static int attachment_end(struct attachment *att, bool card_has_stopped)
{
	lockdep_assert_held(&attach_lock);
	if (!att->buf)
		return -ENODEV;

	if (!card_has_stopped)
		stop_card(att->pdev);
	unmap_segments(att);
	list_del(&att->entry);
	gpubuf_buffer_put(att->buf);
	WRITE_ONCE(att->buf, NULL);
	return 0;
}

static int attachment_end_unlocked(struct attachment *att, bool card_has_stopped)
{
	int err;

	mutex_lock(&attach_lock);
	err = attachment_end(att, card_has_stopped);
	mutex_unlock(&attach_lock);
	return err;
}

static void attachment_free(struct attachment *att)
{
	pci_dev_put(att->pdev);
	kvfree(att);
}

static int ioctl_bus_addrs(struct attachment *att, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_bus_addrs arg;
	u64 __user *to;
	unsigned int i;
	int err;

	err = gpubuf_get_arg(&arg, reserved, cmd, uarg);
	if (err)
		return err;
	if (arg.flags || arg.reserved)
		return -EINVAL;
	if (!READ_ONCE(att->buf))
		return -ENODEV;

	to = u64_to_user_ptr(arg.bus_addrs);
	for (i = 0; i < min(arg.capacity, att->nr_segs); i++)
		if (put_user((u64)att->bus_addrs[i], to + i))
			return -EFAULT;

	arg.segment_size = att->seg_size;
	arg.segment_count = att->nr_segs;
	return gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static void sync_range(struct attachment *att, u64 offset, u64 size, bool for_cpu)
{
	struct device *dev = &att->pdev->dev;
	u64 skip, index = div64_u64_rem(offset, att->seg_size, &skip);

	for (; size; skip = 0) {
		size_t count = min_t(u64, size, att->seg_size - skip);
		dma_addr_t base = att->bus_addrs[index++];

		if (for_cpu)
			dma_sync_single_range_for_cpu(dev, base, skip, count, DMA_BIDIRECTIONAL);
		else
			dma_sync_single_range_for_device(dev, base, skip, count, DMA_BIDIRECTIONAL);
		size -= count;
		cond_resched();
	}
}

static int ioctl_sync(struct attachment *att, unsigned int cmd, void __user *uarg)
{
	u64 total = (u64)att->seg_size * att->nr_segs;
	struct gpubuf_ioc_sync arg;
	int err;

	err = gpubuf_get_arg(&arg, size, cmd, uarg);
	if (err)
		return err;
	if ((arg.flags != GPUBUF_SYNC_FOR_CPU && arg.flags != GPUBUF_SYNC_FOR_DEVICE) ||
	    arg.reserved || !arg.size || arg.offset > total || arg.size > total - arg.offset)
		return -EINVAL;

	if (mutex_lock_killable(&attach_lock))
		return -EINTR;
	if (att->buf)
		sync_range(att, arg.offset, arg.size, arg.flags == GPUBUF_SYNC_FOR_CPU);
	else
		err = -ENODEV;
	mutex_unlock(&attach_lock);
	return err;
}

static long attachment_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct attachment *att = file->private_data;

	if (cmd == GPUBUF_IOC_DETACH)
		return arg ? -EINVAL : attachment_end_unlocked(att, true);

	switch (GPUBUF_UNSIZED(cmd)) {
	case GPUBUF_UNSIZED(GPUBUF_IOC_BUS_ADDRS):
		return ioctl_bus_addrs(att, cmd, (void __user *)arg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_SYNC):
		return ioctl_sync(att, cmd, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static int attachment_release(struct inode *inode, struct file *file)
{
	attachment_end_unlocked(file->private_data, false);
	attachment_free(file->private_data);
	return 0;
}

static void attachment_fdinfo(struct seq_file *m, struct file *file)
{
	struct attachment *att = file->private_data;

	seq_printf(m, "gpubuf-card:\t%s\n", pci_name(att->pdev));
	mutex_lock(&attach_lock);
	if (att->buf)
		gpubuf_show_fdinfo(m, att->buf);
	mutex_unlock(&attach_lock);
}

static const struct file_operations attachment_fops = {
	.owner = THIS_MODULE,
	.release = attachment_release,
	.unlocked_ioctl = attachment_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = attachment_fdinfo,
};

/* Returns a new fd. */
int gpubuf_attach(struct gpubuf_buffer *buf, const struct gpubuf_ioc_attach *arg)
{
	struct attachment *att;
	int ret;

	if (arg->flags || arg->reserved || arg->address_bits < 24 || arg->address_bits > 64 ||
	    arg->pci_domain > INT_MAX || arg->pci_device > 31 || arg->pci_function > 7)
		return -EINVAL;
	if (!capable(CAP_SYS_RAWIO))
		return -EPERM;
	ret = security_locked_down(LOCKDOWN_PCI_ACCESS);
	if (ret)
		return ret;

	att = kvzalloc(struct_size(att, bus_addrs, buf->nr_segs), GPUBUF_GFP_ACCOUNT);
	if (!att)
		return -ENOMEM;
	att->buf = buf;
	att->seg_size = gpubuf_bytes(buf->seg_pages);
	att->pdev = pci_get_domain_bus_and_slot(arg->pci_domain, arg->pci_bus,
						PCI_DEVFN(arg->pci_device, arg->pci_function));
	ret = att->pdev ? attachment_begin(att, arg->address_bits) : -ENODEV;
	if (ret)
		goto free;

	ret = anon_inode_getfd("[gpubuf-attachment]", &attachment_fops, att, O_RDWR | O_CLOEXEC);
	if (ret >= 0)
		return ret;
	/* Nobody has learnt the addresses, so the card cannot be using them. */
	attachment_end_unlocked(att, true);
free:
	attachment_free(att);
	return ret;
}

/* Removal unbinds first, so this covers both, while the card's IOMMU domain still exists. */
static int card_notify(struct notifier_block *block, unsigned long action, void *dev)
{
	struct attachment *att, *next;

	if (action != BUS_NOTIFY_UNBIND_DRIVER)
		return NOTIFY_DONE;

	mutex_lock(&attach_lock);
	list_for_each_entry_safe(att, next, &attachments, entry)
		if (&att->pdev->dev == dev)
			attachment_end(att, false);
	mutex_unlock(&attach_lock);
	return NOTIFY_OK;
}

static struct notifier_block card_notifier = {
	.notifier_call = card_notify,
};

int gpubuf_attach_init(void)
{
	return bus_register_notifier(&pci_bus_type, &card_notifier);
}

void gpubuf_attach_exit(void)
{
	bus_unregister_notifier(&pci_bus_type, &card_notifier);
}
