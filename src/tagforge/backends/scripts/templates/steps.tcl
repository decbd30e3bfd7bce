# Written by tagforge. Runs the steps named in the environment variable TAGFORGE_STEPS, inside synth/.
#
# A tool's exit status can hide a failure, so a step that gets to its end leaves synth/STEP.result.
# That file says "passed", or lists the targets that the design missed.
source [file join [file dirname [info script]] settings.tcl]

namespace eval tagforge {
    variable build [file dirname [file dirname [file normalize [info script]]]]
    variable missed {}
    if {[info exists ::env(TAGFORGE_IP_VERSION)]} {
        variable ip_version $::env(TAGFORGE_IP_VERSION)
    }
}

proc tagforge::read_output {path} {
    if {![file isfile $path]} {
        error "the tool did not write synth/$path"
    }
    set channel [open $path]
    set text [read $channel]
    close $channel
    return $text
}

proc tagforge::write_file {path text} {
    set channel [open $path w]
    puts $channel $text
    close $channel
}

proc tagforge::miss {message} {
    variable missed
    lappend missed $message
}

proc tagforge::at_most {what value limit} {
    if {![string is double -strict $value]} {
        miss "$what is unknown ($value)"
    } elseif {$limit ne "" && $value > $limit} {
        miss "$what is $value, above $limit"
    }
}

proc tagforge::judge_latency {cycles} {
    variable budget_cycles
    variable latency_cycles
    at_most "the latency in cycles" $cycles $budget_cycles
    if {$latency_cycles ne "" && $cycles != $latency_cycles} {
        miss "the latency in cycles is $cycles, not the $latency_cycles asked for"
    }
}

proc tagforge::needs {step} {
    if {![file isfile $step.result]} {
        error "it needs the step $step first"
    }
}

# The steps delete these folders, which must therefore be their own.
proc tagforge::claim {work} {
    if {![file exists [file join $work .tagforge]]} {
        foreach name {hls sources ip hls_route rtl_route rtl_project rtl_ip} {
            if {[file exists [file join $work $name]]} {
                puts "ERROR: \[tagforge\] synth/$name exists and tagforge did not write it. Move it."
                exit 2
            }
        }
        file mkdir $work
        write_file [file join $work .tagforge] "The scripts in tcl/ write this folder."
    }
}

# Vitis stays interactive unless the script exits, so this never returns.
proc tagforge::run {known steps} {
    variable build
    variable missed
    variable ip_version
    if {![regexp {^\d+\.\d+\.\d+$} $ip_version]} {
        puts "ERROR: \[tagforge\] the IP version is $ip_version. Give three numbers, such as 1.0.0."
        exit 2
    }
    if {[info exists ::env(TAGFORGE_STEPS)]} {
        set steps $::env(TAGFORGE_STEPS)
    }
    claim [file join $build synth]
    set status 0
    foreach step $steps {
        if {[lsearch -exact $known $step] < 0} {
            puts "ERROR: \[tagforge\] $step is not a step of this script. Choose from: $known"
            exit 2
        }
        cd [file join $build synth]
        file delete $step.result $step.sha256
        set missed {}
        if {[catch step_$step message]} {
            puts "ERROR: \[tagforge\] $step failed: $message"
            exit 1
        }
        foreach message $missed {
            puts "ERROR: \[tagforge\] $step: $message"
            set status 1
        }
        write_file [file join $build synth $step.result] [expr {[llength $missed] ? [join $missed \n] : "passed"}]
    }
    exit $status
}
