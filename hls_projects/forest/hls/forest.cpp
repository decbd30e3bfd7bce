// Written by tagforge.
// Wires carry integers, each in the narrowest type that holds its worst case.
#include "forest_operations.h"
#include "conifer/forests.h"
#include "forest.h"

void forest_core::evaluate(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<8,5,AP_TRN,AP_SAT> &score_0) noexcept {
    #pragma HLS INLINE
    const ap_uint<16> _w0 = op::word_of<ap_uint<16>>(tau1_b1);
    const ap_uint<16> _w1 = op::word_of<ap_uint<16>>(tau2_b05);
    const ap_uint<16> _w2 = op::word_of<ap_uint<16>>(tau2_b1);
    const ap_uint<16> _w3 = op::word_of<ap_uint<16>>(tau3_b1);
    const ap_uint<16> _w4 = op::word_of<ap_uint<16>>(tau4_b1);
    const ap_uint<14> _w5 = op::word_of<ap_uint<14>>(mass);
    const ap_uint<14> _w6 = op::word_of<ap_uint<14>>(pt);

    // forest
    forest_core::forest_0::input_t _forest_0_in[7];
    forest_core::forest_0::score_t _forest_0_out[1];
    #pragma HLS ARRAY_PARTITION variable=_forest_0_in complete
    #pragma HLS ARRAY_PARTITION variable=_forest_0_out complete
    _forest_0_in[0] = _w0;
    _forest_0_in[1] = _w1;
    _forest_0_in[2] = _w2;
    _forest_0_in[3] = _w3;
    _forest_0_in[4] = _w4;
    _forest_0_in[5] = _w5;
    _forest_0_in[6] = _w6;
    forest_core::forest_0::evaluate(_forest_0_in, _forest_0_out);
    const ap_int<8> _w7 = _forest_0_out[0];

    ap_fixed<8,5,AP_TRN,AP_SAT> _y0 = 0;
    _y0.range() = _w7;
    score_0 = _y0;
}

void forest(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<8,5,AP_TRN,AP_SAT> &score_0) {
    #pragma HLS PIPELINE II=1
    #pragma HLS LATENCY min=1
    #pragma HLS INTERFACE ap_none port=tau1_b1
    #pragma HLS INTERFACE ap_none port=tau2_b05
    #pragma HLS INTERFACE ap_none port=tau2_b1
    #pragma HLS INTERFACE ap_none port=tau3_b1
    #pragma HLS INTERFACE ap_none port=tau4_b1
    #pragma HLS INTERFACE ap_none port=mass
    #pragma HLS INTERFACE ap_none port=pt
    #pragma HLS INTERFACE ap_vld port=score_0
    forest_core::evaluate(tau1_b1, tau2_b05, tau2_b1, tau3_b1, tau4_b1, mass, pt, score_0);
}
