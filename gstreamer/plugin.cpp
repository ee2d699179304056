// SPDX-License-Identifier: MIT
#include "element.hpp"

#define PACKAGE "gpubuf"

namespace {

gboolean register_elements(GstPlugin *plugin) {
    GST_DEBUG_CATEGORY_INIT(gst::debug_category, "gpubuf", 0, "gpubufsink and gpubufsrc");
    return gst_element_register(plugin, "gpubufsink", GST_RANK_NONE, gst::sink_type()) &&
           gst_element_register(plugin, "gpubufsrc", GST_RANK_NONE, gst::source_type());
}

} // namespace

extern "C" {
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpubuf, "Video to and from gpubuf's rings",
                  register_elements, GPUBUF_VERSION, "MIT/X11", PACKAGE, "Unknown package origin")
}
