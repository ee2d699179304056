// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. */

#include <linux/miscdevice.h>
#include <linux/module.h>

#include "gpubuf.h"

static struct miscdevice gpubuf_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &gpubuf_fops,
	.mode = 0660,
};

static int __init gpubuf_init(void)
{
	int err;

	err = gpubuf_parallel_init();
	if (err)
		return err;
	err = gpubuf_reserve_init();
	if (err)
		goto exit_parallel;
	err = gpubuf_list_init();
	if (err)
		goto exit_reserve;
	err = gpubuf_attach_init();
	if (err)
		goto exit_list;
	err = misc_register(&gpubuf_device);
	if (err)
		goto exit_attach;
	return 0;

exit_attach:
	gpubuf_attach_exit();
exit_list:
	gpubuf_list_exit();
exit_reserve:
	gpubuf_reserve_exit();
exit_parallel:
	gpubuf_parallel_exit();
	return err;
}
module_init(gpubuf_init);

/* Each buffer holds the module, so there is none left by now. */
static void __exit gpubuf_exit(void)
{
	misc_deregister(&gpubuf_device);
	gpubuf_attach_exit();
	gpubuf_buffer_exit();
	gpubuf_list_exit();
	gpubuf_reserve_exit();
	gpubuf_parallel_exit();
}
module_exit(gpubuf_exit);

MODULE_DESCRIPTION("Large contiguous DMA buffers that CUDA can pin");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.3.0");
/* MODULE_IMPORT_NS(), whose argument is quoted in some kernels and bare in others. */
MODULE_INFO(import_ns, "DMA_BUF");
