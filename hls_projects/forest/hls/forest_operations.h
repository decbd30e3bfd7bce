// Written by tagforge. The integer operations, each giving a result of the type R.
// They are functions because g++ takes a millisecond to look up each use of an operator on ap_int.
#pragma once

#include <ap_fixed.h>
#include <ap_int.h>

namespace forest_core {

struct op {
    template <class R, class A, class B> static R add(const A &a, const B &b) {
        #pragma HLS INLINE
        return R(a) + R(b);
    }

    template <class R, class A, class B> static R subtract(const A &a, const B &b) {
        #pragma HLS INLINE
        return R(a) - R(b);
    }

    template <class R, class A, class B> static R multiply(const A &a, const B &b) {
        #pragma HLS INLINE
        return a * b;
    }

    template <class R, class A, class B> static R shift_left(const A &a, B places) {
        #pragma HLS INLINE
        return R(a) << places;
    }

    template <class R, class A, class B> static R shift_right(const A &a, B places) {
        #pragma HLS INLINE
        return a >> places;
    }

    template <class R, class Port> static R word_of(const Port &port) {
        #pragma HLS INLINE
        return port.range();
    }

    // Both holds either operand: wide words of mixed signedness would compare as in C, not by value.
    template <class Both, class A, class B> static bool less(const A &a, const B &b) {
        #pragma HLS INLINE
        return Both(a) < Both(b);
    }

    template <class R, class C, class A, class B> static R select(const C &condition, const A &a, const B &b) {
        #pragma HLS INLINE
        return condition != 0 ? R(a) : R(b);
    }

    // Sets the low Width bits of a field into a word, from the place `lowest` up.
    template <class R, int Width, class A> static R insert(const R &word, const A &field, int lowest) {
        #pragma HLS INLINE
        return word | R(ap_uint<Width>(field)) << lowest;
    }

    // Rounds away the low Drop bits and fits the rest into Fixed, by that type's modes.
    template <class Fixed, int Drop, class A> static ap_int<Fixed::width + 1> requantize(const A &a) {
        #pragma HLS INLINE
        const int width = (A::width > Drop ? A::width : Drop) + 2;
        ap_fixed<width, width - Drop> scaled = 0;
        scaled.range() = ap_int<width>(a);
        const Fixed result = scaled;
        return result.to_int64();
    }
};

} // namespace forest_core
