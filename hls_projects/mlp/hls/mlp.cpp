// Written by tagforge.
// Wires carry integers, each in the narrowest type that holds its worst case.
#include "mlp_operations.h"
#include "hls4ml/layers.h"
#include "mlp.h"

void mlp_core::evaluate(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<16,4,AP_TRN,AP_SAT> &score_0) noexcept {
    #pragma HLS INLINE
    const ap_uint<16> _w0 = op::word_of<ap_uint<16>>(tau1_b1);
    const ap_uint<16> _w1 = op::word_of<ap_uint<16>>(tau2_b05);
    const ap_uint<16> _w2 = op::word_of<ap_uint<16>>(tau2_b1);
    const ap_uint<16> _w3 = op::word_of<ap_uint<16>>(tau3_b1);
    const ap_uint<16> _w4 = op::word_of<ap_uint<16>>(tau4_b1);
    const ap_uint<14> _w5 = op::word_of<ap_uint<14>>(mass);
    const ap_uint<14> _w6 = op::word_of<ap_uint<14>>(pt);

    // logarithms
    const ap_uint<14> _w7 = op::requantize<ap_ufixed<14,14,AP_TRN,AP_SAT>, 1>(_w0);
    const ap_uint<2> _w9 = op::shift_right<ap_uint<2>>(_w7, 8);
    const ap_uint<1> _w10 = op::less<ap_uint<2>>(ap_uint<1>(0), _w9);
    const ap_uint<1> _w12 = op::select<ap_uint<1>>(_w10, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w13 = op::shift_right<ap_uint<2>>(_w7, 10);
    const ap_uint<1> _w14 = op::less<ap_uint<2>>(ap_uint<1>(0), _w13);
    const ap_uint<2> _w16 = op::select<ap_uint<2>>(_w14, ap_uint<2>(2), _w12);
    const ap_uint<2> _w17 = op::shift_right<ap_uint<2>>(_w7, 12);
    const ap_uint<1> _w18 = op::less<ap_uint<2>>(ap_uint<1>(0), _w17);
    const ap_uint<2> _w20 = op::select<ap_uint<2>>(_w18, ap_uint<2>(3), _w16);
    const ap_uint<8> _w21 = _w7;
    const ap_uint<8> _w22 = op::shift_right<ap_uint<8>>(_w7, 2);
    const ap_uint<8> _w23 = op::shift_right<ap_uint<8>>(_w7, 4);
    const ap_uint<8> _w24 = op::shift_right<ap_uint<8>>(_w7, 6);
    const ap_uint<1> _w25 = _w20;
    const ap_uint<8> _w26 = op::select<ap_uint<8>>(_w25, _w22, _w21);
    const ap_uint<8> _w27 = op::select<ap_uint<8>>(_w25, _w24, _w23);
    const ap_uint<1> _w28 = op::shift_right<ap_uint<1>>(_w20, 1);
    const ap_uint<8> _w29 = op::select<ap_uint<8>>(_w28, _w27, _w26);
    static const signed char _table30[256] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
        3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 33,
        34, 35, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 47, 48, 49, 50, 51, 52, 52, 53, 54, 55,
        56, 56, 57, 58, 59, 59, 60, 61, 62, 62, 63, 64, 65, 65, 66, 67, 67, 68, 69, 69, 70, 71, 71, 72, 73,
        73, 74, 75, 75, 76, 77, 77, 78, 78, 79, 80, 80, 81, 81, 82, 83, 83, 84, 84, 85, 86, 86, 87, 87, 88,
        88, 89, 89, 90, 91, 91, 92, 92, 93, 93, 94, 94, 95, 95, 96, 96, 97, 97, 98, 98, 99, 99, 100, 100,
        101, 101, 102, 102, 103, 103, 104, 104, 104, 105, 105, 106, 106, 107, 107, 108, 108, 109, 109, 109,
        110, 110, 111, 111, 112, 112, 112, 113, 113, 114, 114, 115, 115, 115, 116, 116, 117, 117, 117, 118,
        118, 119, 119, 119, 120, 120, 121, 121, 121, 122, 122, 122, 123, 123, 124, 124, 124, 125, 125, 125,
        126, 126, 127, 127, 127};
    #pragma HLS ARRAY_PARTITION variable=_table30 complete
    const ap_uint<7> _w30 = _table30[_w29.to_int64()];
    const ap_uint<9> _w31 = op::insert<ap_uint<9>, 7>(op::insert<ap_uint<9>, 3>(ap_uint<9>(0), _w20, 7), _w30, 0);
    const ap_uint<12> _w32 = op::shift_right<ap_uint<12>>(_w1, 4);
    const ap_uint<2> _w33 = op::shift_right<ap_uint<2>>(_w32, 8);
    const ap_uint<1> _w34 = op::less<ap_uint<2>>(ap_uint<1>(0), _w33);
    const ap_uint<1> _w35 = op::select<ap_uint<1>>(_w34, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w36 = op::shift_right<ap_uint<2>>(_w32, 10);
    const ap_uint<1> _w37 = op::less<ap_uint<2>>(ap_uint<1>(0), _w36);
    const ap_uint<2> _w38 = op::select<ap_uint<2>>(_w37, ap_uint<2>(2), _w35);
    const ap_uint<8> _w39 = _w32;
    const ap_uint<8> _w40 = op::shift_right<ap_uint<8>>(_w32, 2);
    const ap_uint<8> _w41 = op::shift_right<ap_uint<8>>(_w32, 4);
    const ap_uint<1> _w42 = _w38;
    const ap_uint<8> _w43 = op::select<ap_uint<8>>(_w42, _w40, _w39);
    const ap_uint<1> _w44 = op::shift_right<ap_uint<1>>(_w38, 1);
    const ap_uint<8> _w45 = op::select<ap_uint<8>>(_w44, _w41, _w43);
    static const signed char _table46[256] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
        3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 33,
        34, 35, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 47, 48, 49, 50, 51, 52, 52, 53, 54, 55,
        56, 56, 57, 58, 59, 59, 60, 61, 62, 62, 63, 64, 65, 65, 66, 67, 67, 68, 69, 69, 70, 71, 71, 72, 73,
        73, 74, 75, 75, 76, 77, 77, 78, 78, 79, 80, 80, 81, 81, 82, 83, 83, 84, 84, 85, 86, 86, 87, 87, 88,
        88, 89, 89, 90, 91, 91, 92, 92, 93, 93, 94, 94, 95, 95, 96, 96, 97, 97, 98, 98, 99, 99, 100, 100,
        101, 101, 102, 102, 103, 103, 104, 104, 104, 105, 105, 106, 106, 107, 107, 108, 108, 109, 109, 109,
        110, 110, 111, 111, 112, 112, 112, 113, 113, 114, 114, 115, 115, 115, 116, 116, 117, 117, 117, 118,
        118, 119, 119, 119, 120, 120, 121, 121, 121, 122, 122, 122, 123, 123, 124, 124, 124, 125, 125, 125,
        126, 126, 127, 127, 127};
    #pragma HLS ARRAY_PARTITION variable=_table46 complete
    const ap_uint<7> _w46 = _table46[_w45.to_int64()];
    const ap_uint<9> _w47 = op::insert<ap_uint<9>, 7>(op::insert<ap_uint<9>, 2>(ap_uint<9>(0), _w38, 7), _w46, 0);
    const ap_uint<13> _w48 = op::requantize<ap_ufixed<13,13,AP_TRN,AP_SAT>, 2>(_w2);
    const ap_uint<2> _w49 = op::shift_right<ap_uint<2>>(_w48, 7);
    const ap_uint<1> _w50 = op::less<ap_uint<2>>(ap_uint<1>(0), _w49);
    const ap_uint<1> _w51 = op::select<ap_uint<1>>(_w50, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w52 = op::shift_right<ap_uint<2>>(_w48, 9);
    const ap_uint<1> _w53 = op::less<ap_uint<2>>(ap_uint<1>(0), _w52);
    const ap_uint<2> _w54 = op::select<ap_uint<2>>(_w53, ap_uint<2>(2), _w51);
    const ap_uint<2> _w55 = op::shift_right<ap_uint<2>>(_w48, 11);
    const ap_uint<1> _w56 = op::less<ap_uint<2>>(ap_uint<1>(0), _w55);
    const ap_uint<2> _w57 = op::select<ap_uint<2>>(_w56, ap_uint<2>(3), _w54);
    const ap_uint<7> _w58 = _w48;
    const ap_uint<7> _w59 = op::shift_right<ap_uint<7>>(_w48, 2);
    const ap_uint<7> _w60 = op::shift_right<ap_uint<7>>(_w48, 4);
    const ap_uint<7> _w61 = op::shift_right<ap_uint<7>>(_w48, 6);
    const ap_uint<1> _w62 = _w57;
    const ap_uint<7> _w63 = op::select<ap_uint<7>>(_w62, _w59, _w58);
    const ap_uint<7> _w64 = op::select<ap_uint<7>>(_w62, _w61, _w60);
    const ap_uint<1> _w65 = op::shift_right<ap_uint<1>>(_w57, 1);
    const ap_uint<7> _w66 = op::select<ap_uint<7>>(_w65, _w64, _w63);
    static const signed char _table67[128] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 21, 22, 23, 24, 25, 26, 27, 27, 28,
        29, 30, 30, 31, 32, 33, 33, 34, 35, 35, 36, 37, 37, 38, 39, 39, 40, 40, 41, 42, 42, 43, 43, 44, 44,
        45, 45, 46, 46, 47, 47, 48, 49, 49, 49, 50, 50, 51, 51, 52, 52, 53, 53, 54, 54, 55, 55, 55, 56, 56,
        57, 57, 58, 58, 58, 59, 59, 60, 60, 60, 61, 61, 61, 62, 62, 63, 63, 63};
    #pragma HLS ARRAY_PARTITION variable=_table67 complete
    const ap_uint<6> _w67 = _table67[_w66.to_int64()];
    const ap_uint<8> _w68 = op::insert<ap_uint<8>, 6>(op::insert<ap_uint<8>, 3>(ap_uint<8>(0), _w57, 6), _w67, 0);
    const ap_uint<13> _w69 = op::requantize<ap_ufixed<13,13,AP_TRN,AP_SAT>, 1>(_w3);
    const ap_uint<2> _w70 = op::shift_right<ap_uint<2>>(_w69, 7);
    const ap_uint<1> _w71 = op::less<ap_uint<2>>(ap_uint<1>(0), _w70);
    const ap_uint<1> _w72 = op::select<ap_uint<1>>(_w71, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w73 = op::shift_right<ap_uint<2>>(_w69, 9);
    const ap_uint<1> _w74 = op::less<ap_uint<2>>(ap_uint<1>(0), _w73);
    const ap_uint<2> _w75 = op::select<ap_uint<2>>(_w74, ap_uint<2>(2), _w72);
    const ap_uint<2> _w76 = op::shift_right<ap_uint<2>>(_w69, 11);
    const ap_uint<1> _w77 = op::less<ap_uint<2>>(ap_uint<1>(0), _w76);
    const ap_uint<2> _w78 = op::select<ap_uint<2>>(_w77, ap_uint<2>(3), _w75);
    const ap_uint<7> _w79 = _w69;
    const ap_uint<7> _w80 = op::shift_right<ap_uint<7>>(_w69, 2);
    const ap_uint<7> _w81 = op::shift_right<ap_uint<7>>(_w69, 4);
    const ap_uint<7> _w82 = op::shift_right<ap_uint<7>>(_w69, 6);
    const ap_uint<1> _w83 = _w78;
    const ap_uint<7> _w84 = op::select<ap_uint<7>>(_w83, _w80, _w79);
    const ap_uint<7> _w85 = op::select<ap_uint<7>>(_w83, _w82, _w81);
    const ap_uint<1> _w86 = op::shift_right<ap_uint<1>>(_w78, 1);
    const ap_uint<7> _w87 = op::select<ap_uint<7>>(_w86, _w85, _w84);
    static const signed char _table88[128] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        2, 3, 4, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 21, 22, 23, 24, 25, 26, 27, 27, 28,
        29, 30, 30, 31, 32, 33, 33, 34, 35, 35, 36, 37, 37, 38, 39, 39, 40, 40, 41, 42, 42, 43, 43, 44, 44,
        45, 45, 46, 46, 47, 47, 48, 49, 49, 49, 50, 50, 51, 51, 52, 52, 53, 53, 54, 54, 55, 55, 55, 56, 56,
        57, 57, 58, 58, 58, 59, 59, 60, 60, 60, 61, 61, 61, 62, 62, 63, 63, 63};
    #pragma HLS ARRAY_PARTITION variable=_table88 complete
    const ap_uint<6> _w88 = _table88[_w87.to_int64()];
    const ap_uint<8> _w89 = op::insert<ap_uint<8>, 6>(op::insert<ap_uint<8>, 3>(ap_uint<8>(0), _w78, 6), _w88, 0);
    const ap_uint<14> _w90 = op::requantize<ap_ufixed<14,14,AP_TRN,AP_SAT>, 0>(_w4);
    const ap_uint<2> _w91 = op::shift_right<ap_uint<2>>(_w90, 8);
    const ap_uint<1> _w92 = op::less<ap_uint<2>>(ap_uint<1>(0), _w91);
    const ap_uint<1> _w93 = op::select<ap_uint<1>>(_w92, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w94 = op::shift_right<ap_uint<2>>(_w90, 10);
    const ap_uint<1> _w95 = op::less<ap_uint<2>>(ap_uint<1>(0), _w94);
    const ap_uint<2> _w96 = op::select<ap_uint<2>>(_w95, ap_uint<2>(2), _w93);
    const ap_uint<2> _w97 = op::shift_right<ap_uint<2>>(_w90, 12);
    const ap_uint<1> _w98 = op::less<ap_uint<2>>(ap_uint<1>(0), _w97);
    const ap_uint<2> _w99 = op::select<ap_uint<2>>(_w98, ap_uint<2>(3), _w96);
    const ap_uint<8> _w100 = _w90;
    const ap_uint<8> _w101 = op::shift_right<ap_uint<8>>(_w90, 2);
    const ap_uint<8> _w102 = op::shift_right<ap_uint<8>>(_w90, 4);
    const ap_uint<8> _w103 = op::shift_right<ap_uint<8>>(_w90, 6);
    const ap_uint<1> _w104 = _w99;
    const ap_uint<8> _w105 = op::select<ap_uint<8>>(_w104, _w101, _w100);
    const ap_uint<8> _w106 = op::select<ap_uint<8>>(_w104, _w103, _w102);
    const ap_uint<1> _w107 = op::shift_right<ap_uint<1>>(_w99, 1);
    const ap_uint<8> _w108 = op::select<ap_uint<8>>(_w107, _w106, _w105);
    static const signed char _table109[256] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
        3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 33,
        34, 35, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 47, 48, 49, 50, 51, 52, 52, 53, 54, 55,
        56, 56, 57, 58, 59, 59, 60, 61, 62, 62, 63, 64, 65, 65, 66, 67, 67, 68, 69, 69, 70, 71, 71, 72, 73,
        73, 74, 75, 75, 76, 77, 77, 78, 78, 79, 80, 80, 81, 81, 82, 83, 83, 84, 84, 85, 86, 86, 87, 87, 88,
        88, 89, 89, 90, 91, 91, 92, 92, 93, 93, 94, 94, 95, 95, 96, 96, 97, 97, 98, 98, 99, 99, 100, 100,
        101, 101, 102, 102, 103, 103, 104, 104, 104, 105, 105, 106, 106, 107, 107, 108, 108, 109, 109, 109,
        110, 110, 111, 111, 112, 112, 112, 113, 113, 114, 114, 115, 115, 115, 116, 116, 117, 117, 117, 118,
        118, 119, 119, 119, 120, 120, 121, 121, 121, 122, 122, 122, 123, 123, 124, 124, 124, 125, 125, 125,
        126, 126, 127, 127, 127};
    #pragma HLS ARRAY_PARTITION variable=_table109 complete
    const ap_uint<7> _w109 = _table109[_w108.to_int64()];
    const ap_uint<9> _w110 = op::insert<ap_uint<9>, 7>(op::insert<ap_uint<9>, 3>(ap_uint<9>(0), _w99, 7), _w109, 0);
    const ap_uint<15> _w111 = op::shift_left<ap_uint<15>>(_w5, 1);
    const ap_uint<15> _w112 = _w111;
    const ap_uint<2> _w113 = op::shift_right<ap_uint<2>>(_w112, 8);
    const ap_uint<1> _w114 = op::less<ap_uint<2>>(ap_uint<1>(0), _w113);
    const ap_uint<1> _w115 = op::select<ap_uint<1>>(_w114, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w116 = op::shift_right<ap_uint<2>>(_w112, 10);
    const ap_uint<1> _w117 = op::less<ap_uint<2>>(ap_uint<1>(0), _w116);
    const ap_uint<2> _w118 = op::select<ap_uint<2>>(_w117, ap_uint<2>(2), _w115);
    const ap_uint<3> _w119 = op::shift_right<ap_uint<3>>(_w112, 12);
    const ap_uint<1> _w120 = op::less<ap_uint<3>>(ap_uint<1>(0), _w119);
    const ap_uint<2> _w121 = op::select<ap_uint<2>>(_w120, ap_uint<2>(3), _w118);
    const ap_uint<8> _w122 = _w112;
    const ap_uint<8> _w123 = op::shift_right<ap_uint<8>>(_w112, 2);
    const ap_uint<8> _w124 = op::shift_right<ap_uint<8>>(_w112, 4);
    const ap_uint<1> _w125 = _w121;
    const ap_uint<8> _w126 = op::select<ap_uint<8>>(_w125, _w123, _w122);
    const ap_uint<8> _w127 = op::select<ap_uint<8>>(_w125, ap_uint<1>(0), _w124);
    const ap_uint<1> _w128 = op::shift_right<ap_uint<1>>(_w121, 1);
    const ap_uint<8> _w129 = op::select<ap_uint<8>>(_w128, _w127, _w126);
    static const signed char _table130[256] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
        3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 33,
        34, 35, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 47, 48, 49, 50, 51, 52, 52, 53, 54, 55,
        56, 56, 57, 58, 59, 59, 60, 61, 62, 62, 63, 64, 65, 65, 66, 67, 67, 68, 69, 69, 70, 71, 71, 72, 73,
        73, 74, 75, 75, 76, 77, 77, 78, 78, 79, 80, 80, 81, 81, 82, 83, 83, 84, 84, 85, 86, 86, 87, 87, 88,
        88, 89, 89, 90, 91, 91, 92, 92, 93, 93, 94, 94, 95, 95, 96, 96, 97, 97, 98, 98, 99, 99, 100, 100,
        101, 101, 102, 102, 103, 103, 104, 104, 104, 105, 105, 106, 106, 107, 107, 108, 108, 109, 109, 109,
        110, 110, 111, 111, 112, 112, 112, 113, 113, 114, 114, 115, 115, 115, 116, 116, 117, 117, 117, 118,
        118, 119, 119, 119, 120, 120, 121, 121, 121, 122, 122, 122, 123, 123, 124, 124, 124, 125, 125, 125,
        126, 126, 127, 127, 127};
    #pragma HLS ARRAY_PARTITION variable=_table130 complete
    const ap_uint<7> _w130 = _table130[_w129.to_int64()];
    const ap_uint<9> _w131 = op::insert<ap_uint<9>, 7>(op::insert<ap_uint<9>, 2>(ap_uint<9>(0), _w121, 7), _w130, 0);
    const ap_uint<12> _w132 = op::shift_right<ap_uint<12>>(_w6, 2);
    const ap_uint<2> _w133 = op::shift_right<ap_uint<2>>(_w132, 8);
    const ap_uint<1> _w134 = op::less<ap_uint<2>>(ap_uint<1>(0), _w133);
    const ap_uint<1> _w135 = op::select<ap_uint<1>>(_w134, ap_uint<1>(1), ap_uint<1>(0));
    const ap_uint<2> _w136 = op::shift_right<ap_uint<2>>(_w132, 10);
    const ap_uint<1> _w137 = op::less<ap_uint<2>>(ap_uint<1>(0), _w136);
    const ap_uint<2> _w138 = op::select<ap_uint<2>>(_w137, ap_uint<2>(2), _w135);
    const ap_uint<8> _w139 = _w132;
    const ap_uint<8> _w140 = op::shift_right<ap_uint<8>>(_w132, 2);
    const ap_uint<8> _w141 = op::shift_right<ap_uint<8>>(_w132, 4);
    const ap_uint<1> _w142 = _w138;
    const ap_uint<8> _w143 = op::select<ap_uint<8>>(_w142, _w140, _w139);
    const ap_uint<1> _w144 = op::shift_right<ap_uint<1>>(_w138, 1);
    const ap_uint<8> _w145 = op::select<ap_uint<8>>(_w144, _w141, _w143);
    static const signed char _table146[256] = {
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
        0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2,
        3, 4, 6, 7, 8, 10, 11, 12, 14, 15, 16, 17, 18, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 33,
        34, 35, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 47, 48, 49, 50, 51, 52, 52, 53, 54, 55,
        56, 56, 57, 58, 59, 59, 60, 61, 62, 62, 63, 64, 65, 65, 66, 67, 67, 68, 69, 69, 70, 71, 71, 72, 73,
        73, 74, 75, 75, 76, 77, 77, 78, 78, 79, 80, 80, 81, 81, 82, 83, 83, 84, 84, 85, 86, 86, 87, 87, 88,
        88, 89, 89, 90, 91, 91, 92, 92, 93, 93, 94, 94, 95, 95, 96, 96, 97, 97, 98, 98, 99, 99, 100, 100,
        101, 101, 102, 102, 103, 103, 104, 104, 104, 105, 105, 106, 106, 107, 107, 108, 108, 109, 109, 109,
        110, 110, 111, 111, 112, 112, 112, 113, 113, 114, 114, 115, 115, 115, 116, 116, 117, 117, 117, 118,
        118, 119, 119, 119, 120, 120, 121, 121, 121, 122, 122, 122, 123, 123, 124, 124, 124, 125, 125, 125,
        126, 126, 127, 127, 127};
    #pragma HLS ARRAY_PARTITION variable=_table146 complete
    const ap_uint<7> _w146 = _table146[_w145.to_int64()];
    const ap_uint<9> _w147 = op::insert<ap_uint<9>, 7>(op::insert<ap_uint<9>, 2>(ap_uint<9>(0), _w138, 7), _w146, 0);

    // layer 1
    mlp_core::dense_0::input_t _dense_0_in[7];
    mlp_core::dense_0::score_t _dense_0_out[8];
    #pragma HLS ARRAY_PARTITION variable=_dense_0_in complete
    #pragma HLS ARRAY_PARTITION variable=_dense_0_out complete
    _dense_0_in[0] = _w31;
    _dense_0_in[1] = _w47;
    _dense_0_in[2] = _w68;
    _dense_0_in[3] = _w89;
    _dense_0_in[4] = _w110;
    _dense_0_in[5] = _w131;
    _dense_0_in[6] = _w147;
    mlp_core::dense_0::evaluate(_dense_0_in, _dense_0_out);
    const ap_int<16> _w148 = _dense_0_out[0];
    const ap_int<12> _w149 = _dense_0_out[1];
    const ap_int<12> _w150 = _dense_0_out[2];
    const ap_int<17> _w151 = _dense_0_out[3];
    const ap_int<17> _w152 = _dense_0_out[4];
    const ap_int<16> _w153 = _dense_0_out[5];
    const ap_int<17> _w154 = _dense_0_out[6];
    const ap_int<16> _w155 = _dense_0_out[7];
    const ap_uint<7> _w156 = op::requantize<ap_ufixed<7,7,AP_TRN,AP_SAT>, 5>(_w148);
    const ap_uint<2> _w157 = op::requantize<ap_ufixed<2,2,AP_TRN,AP_SAT>, 5>(_w149);
    const ap_uint<3> _w158 = op::requantize<ap_ufixed<3,3,AP_TRN,AP_SAT>, 5>(_w150);
    const ap_uint<8> _w159 = op::requantize<ap_ufixed<8,8,AP_TRN,AP_SAT>, 5>(_w151);
    const ap_uint<7> _w160 = op::requantize<ap_ufixed<7,7,AP_TRN,AP_SAT>, 5>(_w152);
    const ap_uint<8> _w161 = op::requantize<ap_ufixed<8,8,AP_TRN,AP_SAT>, 5>(_w153);
    const ap_uint<7> _w162 = op::requantize<ap_ufixed<7,7,AP_TRN,AP_SAT>, 6>(_w154);
    const ap_uint<8> _w163 = op::requantize<ap_ufixed<8,8,AP_TRN,AP_SAT>, 5>(_w155);

    // layer 2
    mlp_core::dense_1::input_t _dense_1_in[8];
    mlp_core::dense_1::score_t _dense_1_out[1];
    #pragma HLS ARRAY_PARTITION variable=_dense_1_in complete
    #pragma HLS ARRAY_PARTITION variable=_dense_1_out complete
    _dense_1_in[0] = _w156;
    _dense_1_in[1] = _w157;
    _dense_1_in[2] = _w158;
    _dense_1_in[3] = _w159;
    _dense_1_in[4] = _w160;
    _dense_1_in[5] = _w161;
    _dense_1_in[6] = _w162;
    _dense_1_in[7] = _w163;
    mlp_core::dense_1::evaluate(_dense_1_in, _dense_1_out);
    const ap_int<16> _w164 = _dense_1_out[0];

    ap_fixed<16,4,AP_TRN,AP_SAT> _y0 = 0;
    _y0.range() = _w164;
    score_0 = _y0;
}

void mlp(
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau1_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b05,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau2_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau3_b1,
    ap_ufixed<16,0,AP_TRN,AP_SAT> tau4_b1,
    ap_ufixed<14,12,AP_TRN,AP_SAT> mass,
    ap_ufixed<14,12,AP_TRN,AP_SAT> pt,
    ap_fixed<16,4,AP_TRN,AP_SAT> &score_0) {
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
    mlp_core::evaluate(tau1_b1, tau2_b05, tau2_b1, tau3_b1, tau4_b1, mass, pt, score_0);
}
