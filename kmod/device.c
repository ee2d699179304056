// SPDX-License-Identifier: GPL-2.0
/* /dev/gpubuf: one open file holds at most one buffer. */

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/slab.h>

#include "gpubuf.h"
#include "ioctl.h"

struct gpubuf_file {
	struct mutex lock;	/* guards the rest, and is held while allocating */
	struct gpubuf_buffer *buf;
	bool has_held;		/* once true, mmap() no longer allocates */
};

/* A new reference to the file's buffer. */
static struct gpubuf_buffer *file_get_buffer(struct file *file)
{
	struct gpubuf_file *gf = file->private_data;
	struct gpubuf_buffer *buf;

	if (mutex_lock_killable(&gf->lock))
		return ERR_PTR(-EINTR);
	buf = gf->buf;
	if (buf)
		gpubuf_buffer_get(buf);
	mutex_unlock(&gf->lock);

	return buf ?: ERR_PTR(-ENXIO);
}

static int ioctl_query(unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_query arg;
	int err;

	err = gpubuf_get_arg(&arg, reserve_free, cmd, uarg);
	if (err)
		return err;
	if (arg.flags)
		return -EINVAL;

	arg = (struct gpubuf_ioc_query) {
		.abi_version = GPUBUF_ABI_VERSION,
		.features = IS_ENABLED(CONFIG_CONTIG_ALLOC) * GPUBUF_FEATURE_HUGE |
			    IS_ENABLED(CONFIG_DMA_SHARED_BUFFER) * GPUBUF_FEATURE_EXPORT |
			    IS_ENABLED(CONFIG_PCI) * GPUBUF_FEATURE_ATTACH |
			    IS_ENABLED(CONFIG_PCI) * IS_ENABLED(CONFIG_DMA_SHARED_BUFFER) *
				GPUBUF_FEATURE_IMPORT,
		.page_size = PAGE_SIZE,
		.max_segments = GPUBUF_MAX_SEGMENTS,
		.buddy_limit = gpubuf_bytes(GPUBUF_BUDDY_PAGES),
		.available = gpubuf_bytes(si_mem_available()),
		.lingering = gpubuf_lingering_bytes(),
	};
	gpubuf_account_query(&arg);
	gpubuf_reserve_query(&arg);
	return gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static int parse_node(struct gpubuf_request *req, const struct gpubuf_ioc_alloc *arg)
{
	if (!arg->flags) {
		req->node = numa_node_id();
		return arg->node ? -EINVAL : 0;
	}
	if (arg->flags != GPUBUF_ALLOC_ON_NODE && arg->flags != GPUBUF_ALLOC_NEAR_NODE)
		return -EINVAL;
	if (arg->node >= nr_node_ids)
		return -ENODEV;

	req->node = array_index_nospec(arg->node, nr_node_ids);
	req->named_node = true;
	req->strict_node = arg->flags == GPUBUF_ALLOC_ON_NODE;
	return node_state(req->node, req->strict_node ? N_MEMORY : N_ONLINE) ? 0 : -ENODEV;
}

static int parse_request(struct gpubuf_request *req, const struct gpubuf_ioc_alloc *arg)
{
	u64 rounded, total;

	if (arg->reserved || !memchr(arg->label, '\0', sizeof(arg->label)))
		return -EINVAL;
	if (!arg->segment_size || !arg->segment_count || arg->segment_count > GPUBUF_MAX_SEGMENTS)
		return -EINVAL;
	if (arg->alignment > GPUBUF_MAX_ALIGNMENT ||
	    (arg->alignment && !is_power_of_2(arg->alignment)))
		return -EINVAL;

	rounded = ALIGN(arg->segment_size, (u64)PAGE_SIZE);
	if (!rounded || check_mul_overflow(rounded, (u64)arg->segment_count, &total))
		return -EOVERFLOW;

	*req = (struct gpubuf_request) {
		.seg_pages = rounded >> PAGE_SHIFT,
		.nr_segs = arg->segment_count,
		.align_pages = max_t(u64, arg->alignment >> PAGE_SHIFT, 1),
		.limit_pfn = ULONG_MAX,
		.label = arg->label,
	};
	if (arg->max_phys_addr && arg->max_phys_addr != U64_MAX)
		req->limit_pfn = min_t(u64, (arg->max_phys_addr + 1) >> PAGE_SHIFT, ULONG_MAX);
	return parse_node(req, arg);
}

/*
 * Alignment gives away an address's low bits. A limit gives away the high ones,
 * because the search takes the highest place below it. So anyone may ask only for
 * what the page allocator does anyway: a block's own alignment, and a zone.
 */
static bool reveals_address(const struct gpubuf_request *req)
{
	return req->align_pages > GPUBUF_BUDDY_PAGES ||
	       (req->limit_pfn != ULONG_MAX && req->limit_pfn != GPUBUF_PFN_4G);
}

static int ioctl_alloc(struct file *file, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_file *gf = file->private_data;
	struct gpubuf_ioc_alloc arg;
	struct gpubuf_request req;
	struct gpubuf_buffer *buf;
	int err;

	err = gpubuf_get_arg(&arg, label, cmd, uarg) ?: parse_request(&req, &arg);
	if (err)
		return err;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (reveals_address(&req) && !capable(CAP_SYS_RAWIO))
		return -EPERM;

	if (mutex_lock_killable(&gf->lock))
		return -EINTR;
	buf = gf->buf ? ERR_PTR(-EBUSY) : gpubuf_buffer_create(&req);
	if (!IS_ERR(buf)) {
		gf->buf = buf;
		gf->has_held = true;
	}
	mutex_unlock(&gf->lock);

	return PTR_ERR_OR_ZERO(buf);
}

static int ioctl_free(struct file *file, unsigned long flags)
{
	struct gpubuf_file *gf = file->private_data;
	struct gpubuf_buffer *buf = NULL;

	if (flags)
		return -EINVAL;
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;

	if (mutex_lock_killable(&gf->lock))
		return -EINTR;
	swap(buf, gf->buf);
	mutex_unlock(&gf->lock);

	if (!buf)
		return -ENXIO;
	gpubuf_buffer_put(buf);
	return 0;
}

static int put_segments(const struct gpubuf_buffer *buf, const struct gpubuf_ioc_info *arg)
{
	struct gpubuf_ioc_segment __user *to = u64_to_user_ptr(arg->segments);
	unsigned int i;

	for (i = 0; i < min(arg->capacity, buf->nr_segs); i++) {
		struct gpubuf_ioc_segment segment = {
			.node = pfn_to_nid(buf->segs[i].pfn),
			.source = buf->segs[i].source,
		};

		if (arg->flags & GPUBUF_INFO_PHYS_ADDR)
			segment.phys_addr = PFN_PHYS(buf->segs[i].pfn);
		if (copy_to_user(to + i, &segment, sizeof(segment)))
			return -EFAULT;
	}
	return 0;
}

static int ioctl_info(struct file *file, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_info arg;
	struct gpubuf_buffer *buf;
	int err;

	err = gpubuf_get_arg(&arg, label, cmd, uarg);
	if (err)
		return err;
	if (arg.flags & ~GPUBUF_INFO_PHYS_ADDR)
		return -EINVAL;
	if ((arg.flags & GPUBUF_INFO_PHYS_ADDR) && !capable(CAP_SYS_RAWIO))
		return -EPERM;

	buf = file_get_buffer(file);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	arg.id = buf->id;
	arg.segment_size = gpubuf_bytes(buf->seg_pages);
	arg.segment_count = buf->nr_segs;
	arg.owner_uid = from_kuid_munged(current_user_ns(), buf->uid);
	memcpy(arg.label, buf->label, sizeof(arg.label));
	err = put_segments(buf, &arg);
	gpubuf_buffer_put(buf);

	return err ?: gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static int ioctl_list(unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_list arg;
	int err;

	err = gpubuf_get_arg(&arg, label, cmd, uarg);
	if (err)
		return err;
	if (arg.flags)
		return -EINVAL;

	return gpubuf_list_next(&arg) ?: gpubuf_put_arg(uarg, cmd, &arg, sizeof(arg));
}

static int ioctl_export(struct file *file, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_export arg;
	struct gpubuf_buffer *buf;
	int ret;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return -EOPNOTSUPP;
	ret = gpubuf_get_arg(&arg, size, cmd, uarg);
	if (ret)
		return ret;

	buf = file_get_buffer(file);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ret = gpubuf_export(buf, &arg);
	gpubuf_buffer_put(buf);
	return ret;
}

static int ioctl_attach(struct file *file, unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_attach arg;
	struct gpubuf_buffer *buf;
	int ret;

	ret = gpubuf_get_arg(&arg, reserved, cmd, uarg);
	if (ret)
		return ret;

	buf = file_get_buffer(file);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	ret = gpubuf_attach(buf, NULL, &arg);
	gpubuf_buffer_put(buf);
	return ret;
}

static int ioctl_attach_dmabuf(unsigned int cmd, void __user *uarg)
{
	struct gpubuf_ioc_attach_dmabuf arg;
	struct dma_buf *dmabuf;
	int ret;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return -EOPNOTSUPP;
	ret = gpubuf_get_arg(&arg, card.reserved, cmd, uarg);
	if (ret)
		return ret;
	if (arg.reserved)
		return -EINVAL;

	dmabuf = dma_buf_get(arg.fd);
	if (IS_ERR(dmabuf))
		return -EBADF;
	/* The card can write wherever it can read, and the dma-buf core ignores the file's mode. */
	ret = dmabuf->file->f_mode & FMODE_WRITE ? gpubuf_attach(NULL, dmabuf, &arg.card) : -EACCES;
	dma_buf_put(dmabuf);
	return ret;
}

static long gpubuf_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *uarg = (void __user *)arg;

	if (cmd == GPUBUF_IOC_FREE)
		return ioctl_free(file, arg);

	switch (GPUBUF_UNSIZED(cmd)) {
	case GPUBUF_UNSIZED(GPUBUF_IOC_QUERY):
		return ioctl_query(cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_ALLOC):
		return ioctl_alloc(file, cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_INFO):
		return ioctl_info(file, cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_LIST):
		return ioctl_list(cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_EXPORT):
		return ioctl_export(file, cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_ATTACH):
		return ioctl_attach(file, cmd, uarg);
	case GPUBUF_UNSIZED(GPUBUF_IOC_ATTACH_DMABUF):
		return ioctl_attach_dmabuf(cmd, uarg);
	default:
		return -ENOTTY;
	}
}

/* Plain open() and mmap(): the file keeps the buffer only if the mapping succeeds. */
static int mmap_new_buffer(struct gpubuf_file *gf, struct vm_area_struct *vma)
{
	const struct gpubuf_request req = {
		.seg_pages = vma_pages(vma),
		.nr_segs = 1,
		.align_pages = 1,
		.limit_pfn = ULONG_MAX,
		.node = numa_node_id(),
		.label = "",
	};
	struct gpubuf_buffer *buf;
	int err;

	buf = gpubuf_buffer_create(&req);
	if (IS_ERR(buf))
		return PTR_ERR(buf);

	err = gpubuf_range_mmap(&buf->whole, vma);
	if (err) {
		gpubuf_buffer_put(buf);
		return err;
	}

	gf->buf = buf;
	gf->has_held = true;
	return 0;
}

static int gpubuf_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct gpubuf_file *gf = file->private_data;
	int err = -ENXIO;

	/* Before anything is allocated for it. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;

	if (mutex_lock_killable(&gf->lock))
		return -EINTR;
	if (gf->buf)
		err = gpubuf_range_mmap(&gf->buf->whole, vma);
	else if (!gf->has_held && !vma->vm_pgoff && (file->f_mode & FMODE_WRITE))
		err = mmap_new_buffer(gf, vma);
	mutex_unlock(&gf->lock);

	return err;
}

static int gpubuf_open(struct inode *inode, struct file *file)
{
	struct gpubuf_file *gf;

	gf = kzalloc(sizeof(*gf), GPUBUF_GFP_ACCOUNT);
	if (!gf)
		return -ENOMEM;

	mutex_init(&gf->lock);
	file->private_data = gf;
	return nonseekable_open(inode, file);
}

static int gpubuf_release(struct inode *inode, struct file *file)
{
	struct gpubuf_file *gf = file->private_data;

	if (gf->buf)
		gpubuf_buffer_put(gf->buf);
	mutex_destroy(&gf->lock);
	kfree(gf);
	return 0;
}

static void gpubuf_fdinfo(struct seq_file *m, struct file *file)
{
	struct gpubuf_buffer *buf = file_get_buffer(file);

	if (!IS_ERR(buf)) {
		gpubuf_show_fdinfo(m, buf);
		gpubuf_buffer_put(buf);
	}
}

const struct file_operations gpubuf_fops = {
	.owner = THIS_MODULE,
	.open = gpubuf_open,
	.release = gpubuf_release,
	.mmap = gpubuf_mmap,
	.unlocked_ioctl = gpubuf_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = gpubuf_fdinfo,
};
