# Written by tagforge. C simulation and synthesis, co-simulation and IP export of the HLS core:
#
#   vitis-run --mode hls --tcl tcl/hls.tcl
#   vitis_hls -f tcl/hls.tcl
#   TAGFORGE_STEPS=csynth vivado_hls -f tcl/hls.tcl
source [file join [file dirname [info script]] steps.tcl]

proc tagforge::element {report name} {
    if {![regexp "<$name>(\[^<\]*)</$name>" $report -> value]} {
        error "the synthesis report has no $name"
    }
    return $value
}

proc tagforge::step_csynth {} {
    foreach name {build top part period_ns uncertainty ii} {variable $name}
    file delete -force hls sources hls_route ip/$top.zip cosim.result export.result route.result
    # A copy, because the tools mishandle sources above the working folder. They bring their own ap_fixed.h.
    file mkdir sources
    foreach path [glob -directory [file join $build hls] *] {
        if {[file tail $path] ne "ap_types"} {
            file copy $path sources
        }
    }

    open_project -reset hls
    set_top $top
    add_files sources/$top.cpp -cflags "-std=c++0x"
    if {[file exists sources/${top}_blackbox.json]} {
        # The tools take its paths from the working folder.
        write_file sources/${top}_blackbox.json \
            [string map {\"hls/ \"sources/} [read_output sources/${top}_blackbox.json]]
        add_files -blackbox sources/${top}_blackbox.json
    }
    add_files -tb sources/${top}_test.cpp -cflags "-std=c++0x"
    add_files -tb sources/vectors.txt
    open_solution -reset solution1
    set_part $part
    create_clock -period $period_ns -name default
    set_clock_uncertainty $uncertainty default
    config_compile -name_max_length 80
    # By default Vitis puts registers around each DSP, which costs cycles.
    config_schedule -enable_dsp_full_reg=false
    # Vitis has no such option, and logs an error even under catch.
    if {[string match vivado_hls* [file tail [info nameofexecutable]]]} {
        config_array_partition -maximum_size 4096
    }
    if {[catch csim_design message]} {
        error "the C simulation did not pass. $message"
    }
    csynth_design
    close_project

    set report [read_output hls/solution1/syn/report/${top}_csynth.xml]
    at_most "the interval" [element $report Interval-max] $ii
    judge_latency [element $report Worst-caseLatency]
    at_most "the estimated clock period" [element $report EstimatedClockPeriod] $period_ns
}

proc tagforge::step_cosim {} {
    foreach name {top ii} {variable $name}
    needs csynth
    # A core that fails here must not leave an earlier archive behind.
    file delete -force hls/solution1/sim ip/$top.zip export.result
    open_project hls
    open_solution solution1
    cosim_design -rtl verilog -trace_level none
    close_project

    set report [read_output hls/solution1/sim/report/${top}_cosim.rpt]
    # The columns are the status, then the least, mean and greatest latency and interval.
    regexp -line {^\|\s*Verilog\|(.*)$} $report -> row
    if {![info exists row] || [lindex [set cells [string map {| " "} $row]] 0] ne "Pass"} {
        error "the RTL does not give the expected words"
    }
    judge_latency [lindex $cells 3]
    if {[lindex $cells 6] ne "NA"} {
        at_most "the interval" [lindex $cells 6] $ii
    }
}

proc tagforge::step_export {} {
    foreach name {top ip_version ports} {variable $name}
    needs csynth
    file delete -force hls/solution1/impl ip/$top.zip
    open_project hls
    open_solution solution1
    # With fewer than three parts in the version, releases through 2021.2 overflow a date.
    export_design -format ip_catalog -vendor tagforge -library tagger -ipname $top -version $ip_version \
        -display_name $top -description "HLS core of $top. $ports"
    close_project

    read_output hls/solution1/impl/ip/component.xml
    # The archive's name varies by release.
    set archives [glob -nocomplain hls/solution1/impl/ip/*.zip hls/solution1/impl/*.zip]
    if {![llength $archives]} {
        error "the tool wrote no archive under synth/hls/solution1/impl"
    }
    file mkdir ip
    file copy [lindex $archives 0] ip/$top.zip
}

tagforge::run {csynth cosim export} {csynth cosim export}
