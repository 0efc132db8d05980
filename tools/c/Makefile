# Builds libringbus, and installs it with its header and pkg-config file.
#
#   make && sudo make install        under /usr/local
#   make all install PREFIX=$HOME/.local

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
CARGO ?= cargo
CARGO_TARGET_DIR ?= $(abspath ../../target)
BUILD = $(CARGO) build --locked --release --target-dir '$(CARGO_TARGET_DIR)'
BUILT = $(CARGO_TARGET_DIR)/release
INSTALL_LIBRARY = install -m 644

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# build.rs puts this in the library.
SONAME = libringbus.so.0

.PHONY: all install header bench
.NOTPARALLEL:

all:
	$(BUILD) --lib

# It builds nothing, so that root needs no Rust.
install:
	@test -e '$(BUILT)/libringbus_c.so' || { echo 'Run make first.' >&2; exit 1; }
	install -d '$(DESTDIR)$(LIBDIR)/pkgconfig' '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 include/ringbus.h '$(DESTDIR)$(INCLUDEDIR)'
	$(INSTALL_LIBRARY) '$(BUILT)/libringbus_c.a' '$(DESTDIR)$(LIBDIR)/libringbus.a'
	$(INSTALL_LIBRARY) '$(BUILT)/libringbus_c.so' '$(DESTDIR)$(LIBDIR)/libringbus.so.$(VERSION)'
	ln -sf libringbus.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libringbus.so'
	sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@VERSION@|$(VERSION)|' ringbus.pc.in >'$(DESTDIR)$(LIBDIR)/pkgconfig/ringbus.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/ringbus.pc'

header:
	RINGBUS_WRITE_HEADER=1 $(CARGO) test --locked --test c the_header_is_current

bench:
	$(BUILD) --lib --bins
	benches/run '$(BUILT)'
