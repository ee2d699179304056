# SPDX-License-Identifier: MIT
# Installing the library, the commands and their manual pages. docs/install.md is the guide.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
CMAKEDIR = $(LIBDIR)/cmake/gpubuf
VERSION := $(shell sed -n 's/^.define GPUBUF_VERSION "\(.*\)"$$/\1/p' include/gpubuf/c/core.h)

# $(call relative,FROM,TO), so that the installed tree works wherever it is moved.
relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')

# Where the installed commands look for the library. Empty leaves it to the system's loader.
RPATH ?= $$ORIGIN/$(call relative,$(BINDIR),$(LIBDIR))

STATIC_LIBRARY := $(BUILD)/libgpubuf.a
LIBRARY_FILE := libgpubuf.so.$(VERSION)
HEADERS := $(patsubst include/%,%,$(wildcard include/gpubuf/*.h* include/gpubuf/*/*.h*))
MANUALS := $(notdir $(wildcard man/*.[1-8]))
CMAKE_FILES := gpubuf-config.cmake gpubuf-config-version.cmake

# q, because r would replace a member with another folder's file of the same name.
$(STATIC_LIBRARY): $(LIBRARY_OBJECTS)
	@echo "  AR    $@"
	rm -f $@
	$(AR) qcsD $@ $^

all: $(STATIC_LIBRARY)

comma := ,
manual_path = $(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)

# $(call install_file,SOURCE,PATH). The empty line lets $(foreach) give one command a file.
define install_file
	install -D -m 644 $(1) '$(DESTDIR)$(2)'

endef

# $(call install_template,NAME,FOLDER) fills in packaging/NAME.in.
define install_template
	sed -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' -e 's|@PREFIX@|$(PREFIX)|' \
		-e 's|@PREFIX_TO_LIBDIR@|$(call relative,$(PREFIX),$(LIBDIR))|' \
		-e 's|@PREFIX_TO_INCLUDEDIR@|$(call relative,$(PREFIX),$(INCLUDEDIR))|' \
		-e 's|@CMAKEDIR_TO_INCLUDEDIR@|$(call relative,$(CMAKEDIR),$(INCLUDEDIR))|' \
		-e '/^# SPDX/d' packaging/$(1).in | install -D -m 644 /dev/stdin '$(DESTDIR)$(2)/$(1)'

endef

# $(call install_command,NAME,INPUTS) links again, because the build's copy looks for the library
# beside itself. It links in place, so that `sudo make install` leaves nothing of root's in $(BUILD).
define install_command
	$(CXX) $(CXXFLAGS) $(LDFLAGS) $(2) -L$(BUILD) -lgpubuf -pthread \
		$(if $(RPATH),-Wl$(comma)-rpath$(comma)'$(RPATH)') -o '$(DESTDIR)$(BINDIR)/$(1)'
	chmod 755 '$(DESTDIR)$(BINDIR)/$(1)'
endef

# Only root can refresh the loader's cache, and a staged tree is not in it yet.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,PATH="$$PATH:/sbin" ldconfig)

ifneq ($(filter install uninstall,$(MAKECMDGOALS)),)
$(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR MANDIR, \
	$(if $(filter /%,$(firstword $($(name)))),, \
		$(error $(name) is "$($(name))": give a path that starts with /)))
endif

# sudo resets PATH, which would quietly replace a grabber that has the GPU filter.
ifeq ($(filter install,$(MAKECMDGOALS))$(origin NVCC)$(NVCC),installfile)
ifneq ($(wildcard $(call objects,examples/grab/gpu_filter.cu)),)
$(error This was built with nvcc, which is not on PATH now. Add NVCC="$$(command -v nvcc)" to keep \
	the grabber's GPU filter, or NVCC= to install without it)
endif
endif

.PHONY: installable install uninstall install-dkms deb test-deb
installable: $(LIBRARY) $(STATIC_LIBRARY) $(GRAB_OBJECTS) $(TOOL_OBJECTS)

install: ## Install the library and the commands under PREFIX (/usr/local), staged in DESTDIR
install: installable
	@echo "  INSTALL $(DESTDIR)$(PREFIX)"
	$(call install_file,$(BUILD)/$(SONAME),$(LIBDIR)/$(LIBRARY_FILE))
	ln -sf $(LIBRARY_FILE) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libgpubuf.so'
	$(call install_file,$(STATIC_LIBRARY),$(LIBDIR)/libgpubuf.a)
	$(foreach file,$(HEADERS),$(call install_file,include/$(file),$(INCLUDEDIR)/$(file)))
	$(foreach file,$(MANUALS),$(call install_file,man/$(file),$(call manual_path,$(file))))
	$(call install_template,gpubuf.pc,$(LIBDIR)/pkgconfig)
	$(foreach file,$(CMAKE_FILES),$(call install_template,$(file),$(CMAKEDIR)))
	umask 022 && mkdir -p '$(DESTDIR)$(BINDIR)'
	$(call install_command,gpubuf,$(TOOL_OBJECTS))
	$(call install_command,gpubuf-grab,$(GRAB_OBJECTS) $(CUDART_LIBS))
	$(LDCONFIG)

uninstall: ## Remove what `make install` put there, given the same variables
	@echo "  REMOVE $(DESTDIR)$(PREFIX)"
	rm -f $(foreach file,gpubuf gpubuf-grab,'$(DESTDIR)$(BINDIR)/$(file)') \
		$(foreach file,$(LIBRARY_FILE) $(SONAME) libgpubuf.so libgpubuf.a pkgconfig/gpubuf.pc, \
			'$(DESTDIR)$(LIBDIR)/$(file)') \
		$(foreach file,$(CMAKE_FILES),'$(DESTDIR)$(CMAKEDIR)/$(file)') \
		$(foreach file,$(HEADERS),'$(DESTDIR)$(INCLUDEDIR)/$(file)') \
		$(foreach file,$(MANUALS),'$(DESTDIR)$(call manual_path,$(file))')
	for folder in '$(DESTDIR)$(INCLUDEDIR)/gpubuf' '$(DESTDIR)$(CMAKEDIR)'; do \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete || exit; \
	done
	$(LDCONFIG)

# These folders are DKMS's, udev's and systemd's, and so do not follow PREFIX.
DKMS_SOURCE := /usr/src/gpubuf-$(VERSION)
UDEV_RULES_DIR ?= /lib/udev/rules.d

install-dkms: ## Install the module's source for DKMS, its udev rule, and its loading at boot
	@echo "  INSTALL $(DESTDIR)$(DKMS_SOURCE)"
	$(foreach file,$(call kernel_sources,kmod) kmod/Kbuild include/gpubuf/uapi.h, \
		$(call install_file,$(file),$(DKMS_SOURCE)/$(file)))
	$(call install_template,dkms.conf,$(DKMS_SOURCE))
	$(call install_file,kmod/60-gpubuf.rules,$(UDEV_RULES_DIR)/60-gpubuf.rules)
	$(call install_file,packaging/modules-load.conf,/usr/lib/modules-load.d/gpubuf.conf)
	test -e '$(DESTDIR)/etc/modprobe.d/gpubuf.conf' || \
		$(strip $(call install_file,packaging/modprobe.conf,/etc/modprobe.d/gpubuf.conf))

deb: ## Build the Debian packages into build/deb; installs what that needs
	BUILD=$(BUILD) scripts/make-deb

test-deb: ## Install the packages in a clean Debian, and boot it as a guest; needs root or sudo
	BUILD=$(BUILD) scripts/test-deb
