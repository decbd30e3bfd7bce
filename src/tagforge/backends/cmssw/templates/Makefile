# Written by tagforge. Builds {{ top.name }}.so for hls4mlEmulator::ModelLoader, as cmsdist's recipes do:
#
#   make EMULATOR_EXTRAS=/path/to/hls4mlEmulatorExtras [HLS_ROOT=/path/to/hls]
#   make PREFIX=/path install
#
# With HLS_ROOT it takes CMSSW's own ap_fixed.h, and hls_stream.h from EMULATOR_EXTRAS.

AP_TYPES ?= $(if $(HLS_ROOT),$(HLS_ROOT)/include,../hls/ap_types)
CXXFLAGS ?= -O2
PREFIX ?= .
INCLUDES = -I "$(AP_TYPES)" -I "$(EMULATOR_EXTRAS)/include/hls4ml" -I "$(EMULATOR_EXTRAS)/include/ap_types"

.PHONY: all install clean
all: {{ top.name }}.so

{{ top.name }}.so: {{ top.name }}_emulator.cpp $(shell find ../hls -type f)
	$(if $(EMULATOR_EXTRAS),,$(error Set EMULATOR_EXTRAS to the folder of hls4mlEmulatorExtras))
	$(CXX) -std=c++17 $(CXXFLAGS) -w -fPIC -shared $(INCLUDES) $< -o $@

install: {{ top.name }}.so
	mkdir -p "$(PREFIX)/lib64"
	cp $< "$(PREFIX)/lib64"

clean:
	rm -f {{ top.name }}.so
