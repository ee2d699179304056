// SPDX-License-Identifier: GPL-2.0
/* For tests only, and for one caller at a time: a driver that imports dma-bufs. */
#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <linux/version.h>

#include "importer.h"

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 2, 0)
#define dma_buf_map_attachment_unlocked		dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked	dma_buf_unmap_attachment
#define dma_buf_vmap_unlocked			dma_buf_vmap
#define dma_buf_vunmap_unlocked			dma_buf_vunmap
#endif

static struct miscdevice importer_device;

static int try_map(struct dma_buf *dmabuf, struct importer_map __user *uarg)
{
	struct device *dev = importer_device.this_device;
	struct dma_buf_attachment *attachment;
	struct importer_map arg;
	struct scatterlist *sg;
	struct sg_table *table;
	int i, err;

	if (copy_from_user(&arg, uarg, sizeof(arg)))
		return -EFAULT;
	err = dma_coerce_mask_and_coherent(dev, GENMASK_ULL(arg.address_bits - 1, 0));
	if (err)
		return err;

	attachment = dma_buf_attach(dmabuf, dev);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);
	table = dma_buf_map_attachment_unlocked(attachment, arg.direction);
	err = PTR_ERR_OR_ZERO(table);
	if (!err) {
		arg.size = 0;
		arg.first_bus_addr = sg_dma_address(table->sgl);
		for_each_sgtable_dma_sg(table, sg, i)
			arg.size += sg_dma_len(sg);
		err = dma_buf_begin_cpu_access(dmabuf, arg.direction) ?:
		      dma_buf_end_cpu_access(dmabuf, arg.direction);
		dma_buf_unmap_attachment_unlocked(attachment, table, arg.direction);
	}
	dma_buf_detach(dmabuf, attachment);

	return err ?: copy_to_user(uarg, &arg, sizeof(arg)) ? -EFAULT : 0;
}

#ifdef IOSYS_MAP_INIT_VADDR
static int try_vmap(struct dma_buf *dmabuf)
{
	struct iosys_map map;
	int err;

	err = dma_buf_vmap_unlocked(dmabuf, &map);
	if (!err)
		dma_buf_vunmap_unlocked(dmabuf, &map);
	return err;
}
#else
/* Linux 5.10 gives no reason for a refusal. */
static int try_vmap(struct dma_buf *dmabuf)
{
	void *vaddr = dma_buf_vmap(dmabuf);

	if (!vaddr)
		return -EINVAL;
	dma_buf_vunmap(dmabuf, vaddr);
	return 0;
}
#endif

static long importer_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct dma_buf *dmabuf = file->private_data;

	if (cmd == IMPORTER_IOC_HOLD && !dmabuf) {
		dmabuf = dma_buf_get(arg);
		if (!IS_ERR(dmabuf))
			file->private_data = dmabuf;
		return PTR_ERR_OR_ZERO(dmabuf);
	}
	if (cmd == IMPORTER_IOC_MAP && dmabuf)
		return try_map(dmabuf, (void __user *)arg);
	if (cmd == IMPORTER_IOC_VMAP && dmabuf)
		return try_vmap(dmabuf);
	return -ENOTTY;
}

static int importer_mmap(struct file *file, struct vm_area_struct *vma)
{
	return file->private_data ? dma_buf_mmap(file->private_data, vma, vma->vm_pgoff) : -ENXIO;
}

static int importer_open(struct inode *inode, struct file *file)
{
	/* The misc core leaves its own pointer here. */
	file->private_data = NULL;
	return 0;
}

static int importer_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		dma_buf_put(file->private_data);
	return 0;
}

static const struct file_operations importer_fops = {
	.owner		= THIS_MODULE,
	.open		= importer_open,
	.release	= importer_release,
	.mmap		= importer_mmap,
	.unlocked_ioctl	= importer_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice importer_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= KBUILD_MODNAME,
	.fops	= &importer_fops,
};
module_misc_device(importer_device);

MODULE_DESCRIPTION("A dma-buf importer, for testing gpubuf");
MODULE_LICENSE("GPL");
MODULE_INFO(import_ns, "DMA_BUF");
