# The commands of UG835 and the IP packager that the generated script may use.
namespace eval ipx {}

fake::command close_project {} {} {} {
    fake::recall project
    set fake::state {}
}

proc create_project {args} {
    fake::enter create_project {-in_memory} {-part} [expr {"-in_memory" in $args ? {} : {name folder}}] $args
    fake::require {![dict exists $fake::state project] && [info exists option(-part)]}
    fake::remember project [expr {[info exists folder] ? "on disk" : "in memory"}]
    if {[info exists folder]} {
        fake::require {![file exists $folder/$name.xpr]}
        fake::write $folder/$name.xpr {}
    }
}

foreach name {read_verilog add_files} {
    fake::command $name {} {-fileset} paths {
        if {[info exists option(-fileset)]} {
            fake::require {$option(-fileset) eq "constrs_1"}
            fake::remember constraints [file tail $paths]
            source $paths
        } else {
            fake::remember verilog [join [lmap path $paths {fake::slurp $path}]]
            fake::write $fake::notes/verilog.txt $paths a
        }
    }
}

fake::command get_files {} {} name {
    fake::require {$name eq [fake::recall constraints]}
    return file
}

fake::command read_mem {} {} paths {}

fake::command read_xdc {} {-mode} path {
    fake::require {$option(-mode) eq "out_of_context"}
    source $path
}

proc get_ports {args} {
    fake::enter get_ports {} {-filter} [expr {"-filter" in $args ? {} : "port"}] $args
    if {[info exists port]} {fake::require {[regexp "input\\s+(wire\\s+)?$port\\M" [fake::recall verilog]]}}
    return ports
}

fake::command all_outputs {} {} {} {return ports}

fake::command create_clock {} {-name -period} ports {
    fake::remember clock $option(-name)
    fake::remember period $option(-period)
}

foreach name {set_input_delay set_output_delay} {
    fake::command $name {-max} {-clock} {delay ports} {fake::require {$option(-clock) eq [fake::recall clock]}}
}

fake::command synth_design {} {-mode -top -part} {} {
    fake::require {$option(-mode) eq "out_of_context" && [regexp "module $option(-top)\\M" [fake::recall verilog]]}
    fake::recall clock
    fake::remember synth_design [list $option(-top) $option(-part)]
}

foreach before {synth_design opt_design place_design phys_opt_design} \
        name {opt_design place_design phys_opt_design route_design} {
    fake::command $name {} {} {} "fake::remember $name \[fake::recall $before\]"
}

proc fake::heading {command} {
    lassign [recall route_design] top part
    return "| Tool Version : Vivado v.2023.2 (lin64) Build 4029153
| Command      : $command
| Design       : $top
| Device       : $part
| Design State : Routed
"
}

fake::command report_utilization {} {-file} {} {
    fake::write $option(-file) "[fake::heading report_utilization]
Utilization Design Information

+-----------------+------+-------+-----------+-------+
|    Site Type    | Used | Fixed | Available | Util% |
+-----------------+------+-------+-----------+-------+
| CLB LUTs        | [fake::setting routed_lut] |     0 |   1728000 |  0.02 |
| CLB Registers   |  450 |     0 |   3456000 |  0.01 |
| Block RAM Tile  |    0 |     0 |      2688 |  0.00 |
| DSPs            |    0 |     0 |     12288 |  0.00 |
+-----------------+------+-------+-----------+-------+"
}

fake::command report_timing_summary {} {-file} {} {
    dict with fake::settings {}
    set period [fake::recall period]
    set verdict "All user specified timing constraints are met."
    if {$setup eq "NA"} {
        set verdict "There are no user specified timing constraints."
    } elseif {min($setup, $hold, $pulse) < 0} {
        set verdict "Timing constraints are not met."
    }
    set columns [join [lmap {slack total} {WNS TNS WHS THS WPWS TPWS} {
        string cat "$slack\(ns)      $total\(ns)  $total Failing Endpoints  $total Total Endpoints"
    }] "      "]
    fake::write $option(-file) "[fake::heading report_timing_summary]
Timing Summary Report

| Design Timing Summary
| ---------------------

    $columns
    [regsub -all {\S+( \S+)*} $columns -------]
    [join [lmap slack [list $setup $hold $pulse] {format "%7s %12s %22d %20d" $slack 0.000 0 400}] "      "]

$verdict

| Clock Summary
| -------------

Clock  Waveform(ns)       Period(ns)      Frequency(MHz)
-----  ------------       ----------      --------------
clock  {0.000 [format %.3f [expr {$period / 2}]]}      $period           [format %.3f [expr {1000 / $period}]]
"
}

fake::command write_checkpoint {} {} path {fake::write $path [fake::recall route_design]}

fake::command get_timing_paths {-setup -hold -no_report_unconstrained} {} {} {
    set check [expr {[info exists option(-setup)] ? "setup" : "hold"}]
    expr {[fake::setting setup] eq "NA" ? "" : $check}
}

fake::command get_property {} {} {name path} {
    fake::require {$name eq "SLACK"}
    fake::setting $path
}

fake::command current_fileset {} {} {} {return sources_1}

fake::command update_compile_order {} {-fileset} {} {}

fake::command set_property {} {} {name value object} {
    fake::require {$name in [dict get {sources_1 top file USED_IN core {name version core_revision display_name description}} $object]}
    fake::remember $name $value
}

fake::command ipx::package_project {-import_files} {-root_dir -vendor -library -taxonomy} {} {
    fake::require {[fake::recall project] eq "on disk" && [regexp "module [fake::recall top]\\M" [fake::recall verilog]]}
    fake::require {"out_of_context" in [fake::recall USED_IN] && [fake::recall period] > 0}
    fake::remember root $option(-root_dir)
    fake::remember maker $option(-vendor):$option(-library)
}

fake::command ipx::current_core {} {} {} {
    fake::recall root
    return core
}

foreach name {create_xgui_files update_checksums check_integrity} {
    fake::command ipx::$name {} {} core {fake::require {$core eq "core"}}
}

fake::command ipx::save_core {} {} core {
    fake::remember saved [fake::recall maker]:[fake::recall name]:[fake::recall version].[fake::recall core_revision]
    fake::write [fake::recall root]/component.xml "<component>[fake::recall saved]</component>"
}

fake::command ipx::archive_core {} {} {path core} {
    fake::write $path "[fake::recall saved]\n[fake::recall description]"
}
