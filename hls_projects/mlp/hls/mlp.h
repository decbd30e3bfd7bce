// Written by tagforge.
#pragma once

#include <ap_fixed.h>

// The top function, which sets the hardware's ports.
void mlp(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<16,4,AP_TRN,AP_SAT> &score_0);

namespace mlp_core {

// The SHA-256 of model.json.
const char model_hash[] = "006d2cca9fa657c257a0039a64987337310ee489db184f7dc551af7081051aab";
const int n_inputs = 7;
const int n_outputs = 1;
const int interval = 1;

namespace ports {
typedef ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1_t;
typedef ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05_t;
typedef ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1_t;
typedef ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1_t;
typedef ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1_t;
typedef ap_ufixed<14,12,AP_TRN,AP_SAT> mass_t;
typedef ap_ufixed<14,12,AP_TRN,AP_SAT> pt_t;
typedef ap_fixed<16,4,AP_TRN,AP_SAT> score_0_t;
} // namespace ports
typedef ap_fixed<16,4,AP_TRN,AP_SAT> score_t;

// The same without interface pragmas, for a larger design to call.
void evaluate(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<16,4,AP_TRN,AP_SAT> &score_0) noexcept;

} // namespace mlp_core
