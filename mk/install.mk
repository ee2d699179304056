# SPDX-License-Identifier: MIT
# Installing the library, the commands and their manual pages. docs/install.md is the guide.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
CMAKEDIR = $(LIBDIR)/cmake/gpubuf
VERSION := $(shell sed -n 's/^.define GPUBUF_VERSION "\(.*\)"$$/\1/p' include/gpubuf/c/core.h)

# Where the installed commands look for the library. Empty leaves it to the system's loader.
RPATH ?= $$ORIGIN/$(shell realpath -ms --relative-to='$(BINDIR)' '$(LIBDIR)')

INSTALL_SETTINGS = $(call quoted,-DGPUBUF_RPATH=$(RPATH)) \
	$(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR MANDIR,$(call quoted,-DCMAKE_INSTALL_$(name)=$($(name))))

# $(call install_file,SOURCE,PATH). The empty line lets $(foreach) give one command a file.
define install_file
	install -D -m 644 $(1) '$(DESTDIR)$(2)'

endef

# Only root can refresh the loader's cache, and a staged tree is not in it yet.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),true,PATH="$$PATH:/sbin" ldconfig)

ifneq ($(filter install uninstall,$(MAKECMDGOALS)),)
$(foreach name,PREFIX BINDIR LIBDIR INCLUDEDIR MANDIR, \
	$(if $(filter /%,$(firstword $($(name)))),, \
		$(error $(name) is "$($(name))": give a path that starts with /)))
endif

.PHONY: install uninstall install-dkms deb test-deb

# The chown leaves nothing of root's in a user's build folder after `sudo make install`.
install: ## Install the library and the commands under PREFIX (/usr/local), staged in DESTDIR
install: installable
	@echo "  INSTALL $(DESTDIR)$(PREFIX)"
	umask 022 && DESTDIR='$(DESTDIR)' cmake --install $(BUILD) $(if $(V),,>/dev/null)
	[ "$$(id -u)" != 0 ] || chown -Rh --from=0 --reference=$(BUILD) $(BUILD)/
	$(LDCONFIG)

LIBRARIES := libgpubuf.a $(foreach name,libgpubuf libgpubuf-recording,$(addprefix $(name).,so.$(VERSION) so.1 so))
HEADERS := $(patsubst include/%,%,$(wildcard include/gpubuf/*.h* include/gpubuf/*.cuh include/gpubuf/*/*))
PLUGIN := gstreamer-1.0/libgstgpubuf.so
MANUALS := $(notdir $(wildcard man/*.[1-8]))
CMAKE_FILES := gpubuf-config.cmake gpubuf-config-version.cmake
manual_path = $(MANDIR)/man$(subst .,,$(suffix $(1)))/$(1)

uninstall: ## Remove what `make install` put there, given the same variables
	@echo "  REMOVE $(DESTDIR)$(PREFIX)"
	rm -f $(foreach file,gpubuf gpubuf-grab,'$(DESTDIR)$(BINDIR)/$(file)') \
		$(foreach file,$(LIBRARIES) pkgconfig/gpubuf.pc pkgconfig/gpubuf-recording.pc $(PLUGIN),'$(DESTDIR)$(LIBDIR)/$(file)') \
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
	sed -e 's|@VERSION@|$(VERSION)|' -e '/^# SPDX/d' packaging/dkms.conf.in | \
		$(strip $(call install_file,/dev/stdin,$(DKMS_SOURCE)/dkms.conf))
	$(call install_file,kmod/60-gpubuf.rules,$(UDEV_RULES_DIR)/60-gpubuf.rules)
	$(call install_file,packaging/modules-load.conf,/usr/lib/modules-load.d/gpubuf.conf)
	test -e '$(DESTDIR)/etc/modprobe.d/gpubuf.conf' || \
		$(strip $(call install_file,packaging/modprobe.conf,/etc/modprobe.d/gpubuf.conf))

deb: ## Build the Debian packages into build/deb; installs what that needs
	BUILD=$(BUILD) scripts/make-deb

test-deb: ## Install the packages in a clean Debian, and boot it as a guest; needs root or sudo
	BUILD=$(BUILD) scripts/test-deb
