# Written by tagforge. Needs no Python. Everything is written to synth/.
#
#   make csim                           the testbench under g++
#   make csynth, cosim, export, route   the HLS core, through that step
#   make rtl_export, rtl_route          the Verilog twin
#   make all                            every step of both
#
# HLS names vitis_hls, vitis-run or vivado_hls: by default the first found. IP_VERSION has three parts.

HLS ?= $(firstword $(foreach tool,vitis_hls vitis-run vivado_hls,$(if $(shell command -v $(tool)),$(tool))))
VIVADO ?= vivado
ifdef IP_VERSION
export TAGFORGE_IP_VERSION := $(IP_VERSION)
endif

hls_tool = $(or $(HLS),$(error No HLS tool was found. Source the vendor's settings64.sh or set HLS))
hls_script = "$(hls_tool)" $(if $(findstring vitis-run,$(notdir $(HLS))),--mode hls --tcl,-f) ../tcl/hls.tcl
vivado_script = "$(VIVADO)" -mode batch -source ../tcl/vivado.tcl
# A step that left no result has failed, whatever the tool's exit status.
step = mkdir -p synth && cd synth && rm -f $(@F) && { TAGFORGE_STEPS=$(basename $(@F)) $(1); test -f $(@F); }

HLS_FILES := $(shell find hls -type f)
RTL_FILES := $(wildcard rtl/*.v netlist/*.v)
SCRIPTS := $(wildcard tcl/*.tcl tcl/*.xdc)
GOALS := csynth cosim export route rtl_export rtl_route all

.PHONY: csim $(GOALS) FORCE
.NOTPARALLEL:

csim: synth/testbench
	synth/testbench hls/vectors.txt

synth/testbench: $(HLS_FILES)
	mkdir -p synth
	$(CXX) {{ flags }} -I hls/ap_types -include hls/{{ top.name }}.cpp hls/{{ top.name }}_test.cpp -o $@

# A missed target does not stop the later steps. It fails the goal.
csynth cosim export route all: synth/csynth.result
cosim export route all: synth/cosim.result
route export all: synth/export.result
route all: synth/route.result
rtl_export all: synth/rtl_export.result
rtl_route all: synth/rtl_route.result
$(GOALS):
	@grep -H '' $^ && ! grep -qvx passed $^

synth/csynth.result: $(HLS_FILES) $(SCRIPTS)
	$(call step,$(hls_script))

synth/cosim.result: synth/csynth.result
	$(call step,$(hls_script))

synth/export.result: synth/cosim.result $(if $(IP_VERSION),FORCE)
	$(call step,$(hls_script))

synth/route.result: synth/cosim.result
	$(call step,$(vivado_script))

synth/rtl_export.result synth/rtl_route.result: $(RTL_FILES) $(SCRIPTS)
	$(call step,$(vivado_script))

synth/rtl_export.result: $(if $(IP_VERSION),FORCE)
