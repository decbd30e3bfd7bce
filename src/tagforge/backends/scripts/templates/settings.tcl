# Written by tagforge. The part, the clock and the budget are those of report.json.
namespace eval tagforge {
    variable top {{ top.name }}
    variable model_hash {{ top.model_hash }}
    variable verilog {{ verilog }}
    variable part {{ target.part }}
    variable period_ns {{ period }}
    variable uncertainty 27%
    variable ii {{ target.ii }}
    variable budget_cycles {{ target.budget_cycles }}
    variable latency_cycles {{ target.latency_cycles or "{}" }}
    variable max_luts {{ target.max_luts or "{}" }}
    variable ip_version 1.0.0
    variable ports "{{ ports }}"
}
