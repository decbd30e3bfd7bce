# Written by tagforge. The part, the clock and the budget are those of report.json.
namespace eval tagforge {
    variable top forest
    variable model_hash 0dcde9c42bf4138071e05e1c55a4966b7324c61989070a534019c53307a72dee
    variable verilog netlist
    variable part xcvu13p-flga2577-2-e
    variable period_ns 2.777
    variable uncertainty 27%
    variable ii 1
    variable budget_cycles 36
    variable latency_cycles {}
    variable max_luts {}
    variable ip_version 1.0.0
    variable ports "Inputs: tau1_b1 tau2_b05 tau2_b1 tau3_b1 tau4_b1 (unsigned, 16 bits, 16 fractional), mass pt (unsigned, 14 bits, 2 fractional). Outputs: score_0 (signed, 8 bits, 3 fractional)."
}
