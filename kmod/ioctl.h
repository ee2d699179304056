/* SPDX-License-Identifier: GPL-2.0 */
/* Moving the growable structs of the ABI in and out of user space. */
#ifndef GPUBUF_IOCTL_H
#define GPUBUF_IOCTL_H

#include <linux/ioctl.h>
#include <linux/kernel.h>
#include <linux/uaccess.h>

/* An ioctl number without its size, which differs between callers old and new. */
#define GPUBUF_UNSIZED(cmd)	((cmd) & ~IOCSIZE_MASK)

/* @min_size is the struct's size in the first release that had it. */
static inline int gpubuf_copy_in(void *to, size_t size, size_t min_size,
				 unsigned int cmd, const void __user *from)
{
	if (_IOC_SIZE(cmd) < min_size)
		return -EINVAL;
	return copy_struct_from_user(to, size, from, _IOC_SIZE(cmd));
}

/* Reads the struct *@to, whose first version ended with the field @last. */
#define gpubuf_get_arg(to, last, cmd, from) \
	gpubuf_copy_in(to, sizeof(*(to)), offsetofend(typeof(*(to)), last), cmd, from)

/* A longer struct's tail needs no clearing: gpubuf_get_arg() has seen that it is zero. */
static inline int gpubuf_put_arg(void __user *to, unsigned int cmd, const void *from, size_t size)
{
	return copy_to_user(to, from, min_t(size_t, size, _IOC_SIZE(cmd))) ? -EFAULT : 0;
}

#endif /* GPUBUF_IOCTL_H */
