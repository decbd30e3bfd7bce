# Written by tagforge. IP export of the Verilog twin, and out-of-context place and route of either design:
#
#   vivado -mode batch -source tcl/vivado.tcl                          the twin
#   TAGFORGE_STEPS=route vivado -mode batch -source tcl/vivado.tcl     the HLS core, after hls.tcl
source [file join [file dirname [info script]] steps.tcl]

proc tagforge::place_and_route {folder sources clock {blackbox {}}} {
    foreach name {top part period_ns max_luts} {variable $name}
    file delete -force $folder
    file mkdir $folder
    # The ports are timed as if registers stood beside them, or the logic next to them would go untimed.
    write_file $folder/clock.xdc [join [list \
        "create_clock -name clock -period $period_ns \[get_ports $clock\]" \
        "set_input_delay -clock clock -max 0 \[get_ports -filter {DIRECTION == IN && NAME != $clock}\]" \
        "set_output_delay -clock clock -max 0 \[all_outputs\]"] \n]

    create_project -in_memory -part $part
    read_verilog [concat [lsort [glob -directory $sources *.v]] $blackbox]
    foreach contents [glob -nocomplain -directory $sources *.dat] {
        read_mem [list $contents]
    }
    read_xdc -mode out_of_context $folder/clock.xdc
    synth_design -mode out_of_context -top $top -part $part
    opt_design
    place_design
    phys_opt_design
    route_design
    report_utilization -file $folder/utilization.rpt
    report_timing_summary -file $folder/timing.rpt
    write_checkpoint $folder/routed.dcp

    foreach check {setup hold} {
        set worst [get_timing_paths -$check -no_report_unconstrained]
        if {![llength $worst]} {
            miss "no path has a $check constraint"
        } elseif {[get_property SLACK $worst] < 0} {
            miss "the worst $check slack is [get_property SLACK $worst] ns"
        }
    }
    close_project
    # This also covers the pulse widths.
    if {![string match "*All user specified timing constraints are met*" [read_output $folder/timing.rpt]]} {
        miss "timing is not met: see synth/$folder/timing.rpt"
    }
    if {![regexp {(?:CLB|Slice) LUTs\*?\s*\|\s*(\d+)} [read_output $folder/utilization.rpt] -> luts]} {
        error "synth/$folder/utilization.rpt counts no LUTs"
    }
    at_most "the number of LUTs" $luts $max_luts
}

proc tagforge::step_route {} {
    needs csynth
    set written hls/solution1/syn/verilog
    set blackbox {}
    foreach path [glob -nocomplain sources/*.v] {
        if {![file exists $written/[file tail $path]]} {
            lappend blackbox $path
        }
    }
    place_and_route hls_route $written ap_clk $blackbox
}

proc tagforge::step_rtl_route {} {
    variable verilog
    place_and_route rtl_route ../$verilog clk
}

proc tagforge::step_rtl_export {} {
    foreach name {top verilog part ip_version ports} {variable $name}
    file delete -force rtl_project rtl_ip ip/${top}_rtl.zip
    file mkdir ip
    # The packager refuses a project in memory.
    create_project package rtl_project -part $part
    add_files [lsort [glob ../$verilog/*.v]]
    add_files -fileset constrs_1 ../tcl/${top}_ooc.xdc
    set_property USED_IN {synthesis implementation out_of_context} [get_files ${top}_ooc.xdc]
    set_property top $top [current_fileset]
    update_compile_order -fileset sources_1
    ipx::package_project -root_dir rtl_ip -vendor tagforge -library tagger -taxonomy /UserIP -import_files

    set core [ipx::current_core]
    lassign [split $ip_version .] major minor revision
    set_property name ${top}_rtl $core
    set_property version $major.$minor $core
    set_property core_revision $revision $core
    set_property display_name ${top}_rtl $core
    set_property description "Verilog twin of $top. $ports" $core
    ipx::create_xgui_files $core
    ipx::update_checksums $core
    ipx::check_integrity $core
    ipx::save_core $core
    ipx::archive_core [file normalize ip/${top}_rtl.zip] $core
    close_project

    read_output rtl_ip/component.xml
    read_output ip/${top}_rtl.zip
}

tagforge::run {route rtl_export rtl_route} {rtl_export rtl_route}
