# The commands of UG902 and UG1399 that the generated script may use.

fake::command open_project {-reset} {} name {
    fake::require {[regexp {^\w+$} $name]}
    if {[string match {* *} [pwd]]} {error "ERROR: \[HLS 200-70\] The path contains illegal character ' '."}
    if {[info exists option(-reset)]} {file delete -force $name}
    if {[file exists $name/hls.app]} {set fake::state [fake::slurp $name/hls.app]}
    fake::remember project $name
}

fake::command close_project {} {} {} {
    fake::write [fake::recall project]/hls.app $fake::state
    set fake::state {}
}

fake::command set_top {} {} name {fake::remember top $name}

fake::command add_files {-tb -blackbox} {-cflags} path {
    fake::require {[file isfile $path] && ![string match *..* $path]}
    if {[info exists option(-blackbox)]} {
        foreach {-> named} [regexp -all -inline {"([^"]+\.(?:v|cpp))"} [fake::slurp $path]] {
            fake::require {[file isfile $named]}
            if {[file extension $named] eq ".cpp"} {fake::remember model $named}
        }
    } elseif {[file extension $path] eq ".cpp"} {
        fake::require {$option(-cflags) eq "-std=c++0x"}
        fake::remember [expr {[info exists option(-tb)] ? "testbench" : "design"}] $path
    } else {
        fake::require {[info exists option(-tb)]}
        fake::remember data $path
    }
}

fake::command open_solution {-reset} {} name {fake::remember solution [fake::recall project]/$name}

fake::command set_part {} {} part {
    fake::recall solution
    fake::remember part [expr {[fake::setting part] ne "" ? [fake::setting part] : $part}]
}

fake::command create_clock {} {-period -name} {} {
    fake::require {[string is double -strict $option(-period)]}
    fake::remember period $option(-period)
    fake::remember clock $option(-name)
}

fake::command set_clock_uncertainty {} {} {value clock} {
    fake::require {[regexp {^[0-9.]+%?$} $value] && $clock eq [fake::recall clock]}
}

fake::command config_compile {} {-name_max_length} {} {fake::recall solution}

fake::command config_schedule {-enable_dsp_full_reg=false} {} {} {
    fake::remember dsp_registers [expr {![info exists option(-enable_dsp_full_reg=false)]}]
}

fake::command config_array_partition {} {-maximum_size} {} {fake::require {$fake::tool eq "vivado_hls"}}

# Design and testbench are compiled apart, with the tool's own ap_fixed.h, and run beside a copy of the data.
proc fake::run_testbench {folder testbench} {
    set sources [list [recall design] $testbench]
    if {[dict exists $fake::state model]} {lappend sources [recall model]}
    set code [exec find [file dirname [recall design]] $testbench -type f ! -name *.txt | sort | xargs cat | sha256sum]
    set program $fake::home/compiled/[lindex $code 0]
    if {![file exists $program]} {
        exec g++ -std=c++0x -w -I $fake::home/include -I [file dirname [recall design]] {*}$sources -o $program.[pid]
        file rename -force $program.[pid] $program
    }
    file mkdir $folder
    file copy -force [recall data] $folder
    set back [pwd]
    cd $folder
    try {exec $program >@ stdout} on error {} {
        error "ERROR: \[SIM 211-100\] CSim failed with errors."
    } finally {cd $back}
}

# As Vitis does for co-simulation: a macro renames each call of the top, and the new name is declared
# just before the calling function, in that function's namespace, unless it is a template.
proc fake::rewritten_testbench {path} {
    set top [recall top]
    regexp "\nvoid $top\\((\[^)\]*)\\)" [slurp [recall design]] -> parameters
    set declaration "extern \"C\" void apatb_${top}_sw($parameters)"
    set lines {}
    foreach line [split [slurp [recall testbench]] \n] {
        if {[regexp {^\w.*\) \{$} $line]} {set caller [llength $lines]}
        if {[regexp "^ +(::)?$top\\(" $line]} {
            if {![string match template* [lindex $lines $caller]]} {set lines [linsert $lines $caller "$declaration;"]}
            set line "#define $top apatb_${top}_sw\n$line\n#undef $top"
        }
        lappend lines $line
    }
    require {[string first "#define $top " [join $lines]] >= 0}
    set arguments [lmap {-> name} [regexp -all -inline {> &?(\w+)} $parameters] {set name}]
    write $path "[join $lines \n]\n$declaration {$top\([join $arguments ,]);}"
    return $path
}

fake::command csim_design {} {} {} {fake::run_testbench [fake::recall solution]/csim/build [fake::recall testbench]}

fake::command csynth_design {} {} {} {
    set top [fake::recall top]
    set source [fake::slurp [fake::recall design]]
    fake::require {[string first "\nvoid $top\(" $source] >= 0}
    foreach {-> port} [regexp -all -inline {INTERFACE \w+ port=(\w+)} $source] {
        fake::require {[regexp "> &?$port\[,)\]" $source]}
    }
    # UG1399 rules out pointers to functions. A template's parameter, as in hls4ml's headers, is a constant.
    foreach path [exec find [file dirname [fake::recall design]] -name *.cpp -o -name *.h] {
        fake::require {![regexp -line {^(?!template <).*\(\*\w+\)\(} [fake::slurp $path]]}
    }
    fake::require {![fake::recall dsp_registers]}
    set dsp [expr {$fake::tool eq "vivado_hls" ? "DSP48E" : "DSP"}]
    set release [dict get {vivado_hls 2020.1 vitis_hls 2023.2 vitis-run 2025.1} $fake::tool]
    dict with fake::settings {}
    fake::write [fake::recall solution]/syn/verilog/$top.v "module $top\(input ap_clk); endmodule"
    fake::write [fake::recall solution]/syn/report/${top}_csynth.xml "<profile>
<ReportVersion><Version>$release</Version></ReportVersion>
<UserAssignments><unit>ns</unit><Part>[fake::recall part]</Part><TopModelName>$top</TopModelName>
<TargetClockPeriod>[format %.2f [fake::recall period]]</TargetClockPeriod>
<ClockUncertainty>0.75</ClockUncertainty></UserAssignments>
<PerformanceEstimates><SummaryOfTimingAnalysis><unit>ns</unit>
<EstimatedClockPeriod>$estimate</EstimatedClockPeriod></SummaryOfTimingAnalysis>
<SummaryOfOverallLatency><unit>clock cycles</unit>
<Best-caseLatency>$latency</Best-caseLatency><Worst-caseLatency>$latency</Worst-caseLatency>
<Interval-min>$ii</Interval-min><Interval-max>$ii</Interval-max></SummaryOfOverallLatency></PerformanceEstimates>
<AreaEstimates><Resources><BRAM_18K>0</BRAM_18K><$dsp>2</$dsp><FF>500</FF><LUT>$lut</LUT><URAM>0</URAM>
</Resources></AreaEstimates></profile>"
}

fake::command cosim_design {} {-rtl -trace_level} {} {
    set solution [fake::recall solution]
    fake::require {$option(-rtl) eq "verilog" && $option(-trace_level) in {none port all}}
    fake::require {[file isdirectory $solution/syn/verilog]}
    fake::run_testbench $solution/sim/wrapc [fake::rewritten_testbench $solution/sim/wrapc/testbench.cpp]
    dict with fake::settings {}
    set cycles [expr {$cosim eq "Pass" ? "$latency $latency $latency $ii $ii $ii" : [lrepeat 6 NA]}]
    fake::write $solution/sim/report/[fake::recall top]_cosim.rpt "Report time       : Fri Oct  4 03:46:50 2024.
Solution          : solution1.
Simulation tool   : xsim.

|          |          |             Latency(Clock Cycles)             |              Interval(Clock Cycles)           |
+   RTL    +  Status  +-----------------------------------------------+-----------------------------------------------+
|          |          |      min      |      avg      |      max      |      min      |      avg      |      max      |
|      VHDL|        NA|[format [string repeat %15s| 6] {*}[lrepeat 6 NA]]
|   Verilog|[format %10s|[string repeat %15s| 6] $cosim {*}$cycles]"
}

fake::command export_design {} {-format -vendor -library -ipname -version -display_name -description} {} {
    set solution [fake::recall solution]
    fake::require {$option(-format) eq "ip_catalog" && [regexp {^\d+\.\d+\.\d+$} $option(-version)]}
    fake::require {[file isdirectory $solution/syn/verilog] && ![regexp {[][<>&$"]} $option(-description)]}
    set identity $option(-vendor):$option(-library):$option(-ipname):$option(-version)
    fake::write $solution/impl/ip/component.xml "<component>$identity</component>"
    fake::write $solution/impl/ip/archive.zip "$identity\n$option(-description)"
}
