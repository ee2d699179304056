// SPDX-License-Identifier: GPL-2.0
/*
 * Bus addresses for a PCI card that is driven from user space.
 *
 * Such a card keeps writing after its process has died. So unless DETACH says
 * that the card has stopped, it is stopped here, before its memory goes.
 */

#include <linux/anon_inodes.h>
#include <linux/capability.h>
#include <linux/iommu.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/security.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "gpubuf.h"
#include "ioctl.h"

/**
 * struct attachment - memory that is mapped for a card
 * @ref:	the file, and the notifier while it ends the attachment
 * @entry:	on the attachments list until the memory is unmapped
 * @lock:	held while syncing and while ending. Each attachment has its own, so
 *		that one card's frames never wait for another's teardown.
 * @mapped:	false once it has ended; written under @lock
 * @pdev:	held until the last reference goes
 * @map:	its ranges are constant once the fd exists, so they are copied out with no lock
 */
struct attachment {
	struct kref ref;
	struct list_head entry;
	struct mutex lock;	/* see above */
	bool mapped;
	struct pci_dev *pdev;
	struct gpubuf_bus_map map;
};

static DEFINE_SPINLOCK(attachments_lock);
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

/* The device lock keeps the driver bound until the notifier can find @att on the list. */
static int attachment_begin(struct attachment *att, unsigned int address_bits)
{
	struct device *dev = &att->pdev->dev;
	int err = -EBUSY;

	if (mutex_lock_killable(&dev->mutex))
		return -EINTR;
	if (!is_driven_by_user(att->pdev) || is_in_foreign_domain(att->pdev))
		goto unlock;

	att->map.dev = dev;
	err = gpubuf_bus_map(&att->map, GENMASK_ULL(address_bits - 1, 0));
	if (err)
		goto unlock;

	att->mapped = true;
	spin_lock(&attachments_lock);
	list_add(&att->entry, &attachments);
	spin_unlock(&attachments_lock);
unlock:
	device_unlock(dev);
	return err;
}

/* It leaves the list last, so that an unbinding waits for an end that has already begun. */
static int attachment_end(struct attachment *att, bool card_has_stopped)
{
	mutex_lock(&att->lock);
	if (!att->mapped) {
		mutex_unlock(&att->lock);
		return -ENODEV;
	}

	if (!card_has_stopped)
		stop_card(att->pdev);
	gpubuf_bus_unmap(&att->map);
	WRITE_ONCE(att->mapped, false);
	spin_lock(&attachments_lock);
	list_del(&att->entry);
	spin_unlock(&attachments_lock);
	mutex_unlock(&att->lock);

	gpubuf_bus_put_memory(&att->map);
	return 0;
}

static void attachment_free(struct kref *ref)
{
	struct attachment *att = container_of(ref, struct attachment, ref);

	pci_dev_put(att->pdev);
	kvfree(att->map.ranges);
	mutex_destroy(&att->lock);
	kfree(att);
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
	if (!READ_ONCE(att->mapped))
		return -ENODEV;
	if (!att->map.buf)
		return -EOPNOTSUPP;

	to = u64_to_user_ptr(arg.bus_addrs);
	for (i = 0; i < min(arg.capacity, att->map.nr_ranges); i++)
		if (put_user(att->map.ranges[i].bus_addr, to + i))
			return -EFAULT;

	arg.segment_size = att->map.ranges[0].size;
	arg.segment_count = att->map.nr_ranges;
	return gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static int ioctl_bus_ranges(struct attachment *att, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_bus_ranges arg;
	size_t count;
	int err;

	err = gpubuf_get_arg(&arg, reserved, cmd, uarg);
	if (err)
		return err;
	if (arg.flags || arg.reserved)
		return -EINVAL;
	if (!READ_ONCE(att->mapped))
		return -ENODEV;

	count = min(arg.capacity, att->map.nr_ranges);
	if (count && copy_to_user(u64_to_user_ptr(arg.ranges), att->map.ranges,
				  count * sizeof(*att->map.ranges)))
		return -EFAULT;

	arg.size = att->map.size;
	arg.range_count = att->map.nr_ranges;
	return gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static int ioctl_sync(struct attachment *att, unsigned int cmd, void __user *uarg)
{
	u64 total = att->map.size;
	struct gpubuf_ioc_sync arg;
	int err;

	err = gpubuf_get_arg(&arg, size, cmd, uarg);
	if (err)
		return err;
	if ((arg.flags != GPUBUF_SYNC_FOR_CPU && arg.flags != GPUBUF_SYNC_FOR_DEVICE) ||
	    arg.reserved || !arg.size || arg.offset > total || arg.size > total - arg.offset)
		return -EINVAL;

	if (mutex_lock_killable(&att->lock))
		return -EINTR;
	if (att->mapped)
		gpubuf_bus_sync(&att->map, arg.offset, arg.size, arg.flags == GPUBUF_SYNC_FOR_CPU);
	else
		err = -ENODEV;
	mutex_unlock(&att->lock);
	return err;
}

static long attachment_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct attachment *att = file->private_data;

	if (cmd == GPUBUF_IOC_DETACH)
		return arg ? -EINVAL : attachment_end(att, true);

	switch (GPUBUF_UNSIZED(cmd)) {
	case GPUBUF_UNSIZED(GPUBUF_IOC_BUS_ADDRS):
		return ioctl_bus_addrs(att, cmd, (void __user *)arg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_BUS_RANGES):
		return ioctl_bus_ranges(att, cmd, (void __user *)arg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_SYNC):
		return ioctl_sync(att, cmd, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static int attachment_release(struct inode *inode, struct file *file)
{
	struct attachment *att = file->private_data;

	attachment_end(att, false);
	kref_put(&att->ref, attachment_free);
	return 0;
}

static void attachment_fdinfo(struct seq_file *m, struct file *file)
{
	struct attachment *att = file->private_data;

	seq_printf(m, "gpubuf-card:\t%s\n", pci_name(att->pdev));
	mutex_lock(&att->lock);
	if (att->mapped && att->map.buf)
		gpubuf_show_fdinfo(m, att->map.buf);
	mutex_unlock(&att->lock);
}

static const struct file_operations attachment_fops = {
	.owner = THIS_MODULE,
	.release = attachment_release,
	.unlocked_ioctl = attachment_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = attachment_fdinfo,
};

/* Maps either @buf or @dmabuf, and returns a new fd. */
int gpubuf_attach(struct gpubuf_buffer *buf, struct dma_buf *dmabuf,
		  const struct gpubuf_ioc_attach *arg)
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

	att = kzalloc(sizeof(*att), GPUBUF_GFP_ACCOUNT);
	if (!att)
		return -ENOMEM;
	kref_init(&att->ref);
	mutex_init(&att->lock);
	att->map.buf = buf;
	att->map.dmabuf = dmabuf;
	att->pdev = pci_get_domain_bus_and_slot(arg->pci_domain, arg->pci_bus,
						PCI_DEVFN(arg->pci_device, arg->pci_function));
	ret = att->pdev ? attachment_begin(att, arg->address_bits) : -ENODEV;
	if (ret)
		goto free;

	ret = anon_inode_getfd("[gpubuf-attachment]", &attachment_fops, att, O_RDWR | O_CLOEXEC);
	if (ret >= 0)
		return ret;
	/* Nobody has learnt the addresses, so the card cannot be using them. */
	attachment_end(att, true);
free:
	kref_put(&att->ref, attachment_free);
	return ret;
}

/* One that is on the list has not ended, so its first reference is still there. */
static struct attachment *get_attachment_of(struct device *dev)
{
	struct attachment *att, *found = NULL;

	spin_lock(&attachments_lock);
	list_for_each_entry(att, &attachments, entry) {
		if (att->map.dev == dev) {
			kref_get(&att->ref);
			found = att;
			break;
		}
	}
	spin_unlock(&attachments_lock);
	return found;
}

/* Removal unbinds first, so this covers both, while the card's IOMMU domain still exists. */
static int card_notify(struct notifier_block *block, unsigned long action, void *dev)
{
	struct attachment *att;

	if (action != BUS_NOTIFY_UNBIND_DRIVER)
		return NOTIFY_DONE;

	while ((att = get_attachment_of(dev))) {
		attachment_end(att, false);
		kref_put(&att->ref, attachment_free);
	}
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
