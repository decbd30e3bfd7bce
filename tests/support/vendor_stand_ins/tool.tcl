# Usage: tclsh tool.tcl TOOL INSTALLATION ARGUMENT...
namespace eval fake {
    variable here [file dirname [file normalize [info script]]]
    variable tool [lindex $::argv 0]
    variable home [lindex $::argv 1]
    variable settings {latency 7 ii 1 estimate 1.9 lut 900 cosim Pass setup 0.25 hold 0.03 pulse 0.9 routed_lut 300}
    if {[info exists ::env(STAND_IN)]} {set settings [dict merge $settings $::env(STAND_IN)]}
    # Where the commands called, and the processes that hang, are listed.
    variable notes [expr {[info exists ::env(STAND_IN_NOTES)] ? $::env(STAND_IN_NOTES) : $home}]
    variable state {}
}

proc fake::setting {name} {
    expr {[dict exists $fake::settings $name] ? [dict get $fake::settings $name] : ""}
}

proc fake::remember {name value} {dict set fake::state $name $value}

proc fake::recall {name} {
    if {![dict exists $fake::state $name]} {error "a command came before `$name`"}
    dict get $fake::state $name
}

proc fake::require {condition} {
    if {![uplevel 1 [list expr $condition]]} {error "[lindex [info level -1] 0] requires $condition"}
}

proc fake::slurp {path} {
    set channel [open $path]
    try {read $channel} finally {close $channel}
}

proc fake::write {path text {mode w}} {
    if {[file tail $path] eq [setting omit]} return
    file mkdir [file dirname $path]
    set channel [open $path $mode]
    puts $channel [expr {[file tail $path] eq [setting cut] ? [string range $text 0 150] : $text}]
    close $channel
    if {[file tail $path] eq [setting stale]} {file mtime $path [expr {[clock seconds] - 86400}]}
}

# Defines a command with the flags, valued options and positional arguments that its manual gives it.
proc fake::command {name flags valued positional body} {
    proc ::$name args [string cat [list fake::enter $name $flags $valued $positional] { $args} \n $body]
}

proc fake::enter {name flags valued positional words} {
    puts "INFO: \[HLS 200-1510\] Running: $name $words"
    write $fake::notes/calls.txt $name a
    upvar 1 option option
    set rest {}
    while {[llength $words]} {
        set words [lassign $words word]
        if {$word in $flags} {
            set option($word) 1
        } elseif {$word in $valued && [llength $words]} {
            set words [lassign $words option($word)]
        } elseif {[regexp {^-[a-z]} $word]} {
            error "$name: unknown option $word"
        } else {
            lappend rest $word
        }
    }
    if {[llength $rest] != [llength $positional]} {error "$name takes ($positional), not ($rest)"}
    foreach variable $positional value $rest {uplevel 1 [list set $variable $value]}
    switch -- [setting $name] {
        crash {exec kill -SEGV [pid]}
        quit {exit 0}
        error {
            puts "ERROR: \[XFORM 203-504\] Stop unrolling loop."
            error "$name returned an error code"
        }
        unlicensed {
            puts [expr {$fake::tool eq "vivado"
                ? {ERROR: [Common 17-345] A valid license was not found for feature 'Synthesis'.}
                : {ERROR: [HLS 200-70] License checkout unsuccessful.}}]
            error {}
        }
        hang {
            write $fake::notes/hanging.txt [list [pid] [exec sleep 600 &]]
            after 600000
        }
    }
}

apply {{} {
    fconfigure stdout -buffering line
    set usage {vivado_hls -f vitis_hls -f vitis-run {--mode hls --tcl} vivado {-mode batch -source}}
    if {[lrange $::argv 2 end-1] ne [dict get $usage $fake::tool]} {
        puts "ERROR: $fake::tool does not take [lrange $::argv 2 end]"
        exit 2
    }
    set script [lindex $::argv end]
    set ::argv {}
    source -encoding utf-8 $fake::here/[expr {$fake::tool eq "vivado" ? "vivado" : "hls"}].tcl
    if {[fake::setting status] ne ""} {
        rename ::exit ::fake::exit_with
        proc ::exit {args} {fake::exit_with [fake::setting status]}
    }
    if {[catch {uplevel #0 [list source $script]} message]} {puts $message}
    puts "ERROR: the script did not exit, so the tool would wait at its prompt"
    exit 3
}}
