# make BUILD=path/to/build [links|axis|lint] tests the copy of this folder that `tagforge board` wrote there.
# In that copy, BUILD can be left out.
BUILD ?= $(dir $(lastword $(MAKEFILE_LIST)))../..
WORK ?= $(BUILD)/simulation
VERILATOR ?= verilator

COPY = $(BUILD)/board/firmware
NAME := $(patsubst %_layout.vh,%,$(shell cd "$(COPY)/rtl" 2>/dev/null && ls *_layout.vh))
SOURCES = -I"$(COPY)/rtl" "$(COPY)"/rtl/*.v "$(BUILD)"/rtl/*.v
# Compiling takes far longer than the few thousand cycles that are simulated.
COMPILE = $(VERILATOR) --binary -j 2 -MAKEFLAGS "OPT_FAST=-O0 OPT_GLOBAL=-O0" --Mdir "$(WORK)" \
	--top-module $(NAME)_$@_tb "$(COPY)/testbench/$(NAME)_$@_tb.v" $(SOURCES) > /dev/null

# Verilator cuts a file name at a space, and then finds that it differs from the module's.
LINT = --lint-only -Wall -Wno-DECLFILENAME --default-language 1364-2001

.PHONY: all layout links axis lint
.NOTPARALLEL:
all: lint links axis
links axis lint: layout

layout:
	@test -n "$(NAME)" || { echo "Run tagforge board on a build folder, and give that folder as BUILD"; exit 2; }

links:
	$(COMPILE)
	"$(WORK)/V$(NAME)_links_tb" "+input=$(BUILD)/board/input.txt" \
		"+expected=$(BUILD)/board/expected.txt" "+captured=$(WORK)/captured.txt"

axis:
	$(COMPILE)
	"$(WORK)/V$(NAME)_axis_tb"

lint:
	$(VERILATOR) $(LINT) --top-module $(NAME)_links $(SOURCES)
	$(VERILATOR) $(LINT) --top-module $(NAME)_axis $(SOURCES)
