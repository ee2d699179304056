/* SPDX-License-Identifier: GPL-2.0 */
/* No label and no address: a trace is read as lines, and not only by root. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM gpubuf

#if !defined(GPUBUF_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define GPUBUF_TRACE_H

#include <linux/tracepoint.h>

#include "gpubuf.h"

DECLARE_EVENT_CLASS(gpubuf_buffer,
	TP_PROTO(const struct gpubuf_buffer *buf),
	TP_ARGS(buf),

	TP_STRUCT__entry(
		__field(u64, id)
		__field(u64, size)
		__field(u32, segments)
		__field(u32, source)
		__field(u32, uid)
	),

	TP_fast_assign(
		__entry->id = buf->id;
		__entry->size = gpubuf_bytes(buf->whole.nr_pages);
		__entry->segments = buf->nr_segs;
		__entry->source = gpubuf_source(buf);
		__entry->uid = from_kuid(&init_user_ns, buf->uid);
	),

	TP_printk("id=%llu size=%llu segments=%u source=%s uid=%u",
		  __entry->id, __entry->size, __entry->segments,
		  __print_symbolic(__entry->source,
				   { GPUBUF_SOURCE_BUDDY, "buddy" },
				   { GPUBUF_SOURCE_HUGE, "huge" },
				   { GPUBUF_SOURCE_RESERVE, "reserve" }),
		  __entry->uid)
);

DEFINE_EVENT(gpubuf_buffer, gpubuf_alloc, TP_PROTO(const struct gpubuf_buffer *buf), TP_ARGS(buf));
DEFINE_EVENT(gpubuf_buffer, gpubuf_linger, TP_PROTO(const struct gpubuf_buffer *buf), TP_ARGS(buf));
DEFINE_EVENT(gpubuf_buffer, gpubuf_free, TP_PROTO(const struct gpubuf_buffer *buf), TP_ARGS(buf));

#endif /* GPUBUF_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
