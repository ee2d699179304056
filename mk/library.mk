# SPDX-License-Identifier: MIT
# libgpubuf.

SONAME := libgpubuf.so.0
LIBRARY := $(BUILD)/libgpubuf.so
LIBRARY_SOURCES := $(wildcard libuser/*.cpp libuser/*/*.cpp)
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES))

# For programs in the build folder, or one below it.
GPUBUF_LIBS := -L$(BUILD) -lgpubuf -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..'

$(LIBRARY_OBJECTS): LOCAL_FLAGS := -Ilibuser -fPIC -fno-semantic-interposition
$(call objects,libuser/os/trace.cpp): LOCAL_FLAGS += $(if $(CUDA_ROOT),-isystem $(CUDA_ROOT)/include)

# nodelete: the library's fork handler and retained CUDA contexts outlive a plug-in's dlclose().
LIBRARY_LDFLAGS := -shared -Wl,-soname,$(SONAME),--version-script,libuser/libgpubuf.map \
	-Wl,-z,defs,-z,nodelete -ldl

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) libuser/libgpubuf.map
	$(call link,$(LIBRARY_LDFLAGS))

$(LIBRARY): $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

all: $(LIBRARY)
