// Written by tagforge. Usage: testbench [VECTORS [OUTPUTS]]
//
// VECTORS (vectors.txt) starts with the numbers of vectors, inputs and outputs. Each further line holds
// one vector's input words and expected output words. The core's own words are written to OUTPUTS.
// Returns 0 if all agree, 1 on a mismatch, and 2 if the vectors are missing, empty or damaged.
#include <cstdio>

#include "forest.h"

namespace forest_test {

const int n_inputs = 7;
const int n_outputs = 1;

class Vectors {
  public:
    long long words[n_inputs + n_outputs], got[n_outputs];

    Vectors(const char *path, const char *outputs_path)
        : path(path), file(std::fopen(path, "r")), outputs(outputs_path ? std::fopen(outputs_path, "w") : NULL),
          fault(NULL), rows(0), row(0), mismatches(0) {
        long long columns_in, columns_out;
        if (!file)
            fault = "cannot be opened";
        else if (std::fscanf(file, "%lld %lld %lld", &rows, &columns_in, &columns_out) != 3 || rows < 1)
            fault = "holds no vectors";
        else if (columns_in != n_inputs || columns_out != n_outputs)
            fault = "is for a core with other ports";
    }

    bool next() {
        for (int k = 0; !fault && row < rows && k < n_inputs + n_outputs; k++)
            if (std::fscanf(file, "%lld", &words[k]) != 1)
                fault = "is cut short or damaged";
        return !fault && row < rows;
    }

    void compare() {
        if (outputs)
            print(outputs, "", got, n_outputs);
        bool same = true;
        for (int k = 0; k < n_outputs; k++)
            same = same && got[k] == words[n_inputs + k];
        if (!same && mismatches++ == 0) {
            std::printf("Vector %lld differs.\n", row);
            print(stdout, "  inputs:  ", words, n_inputs);
            print(stdout, "  expected:", words + n_inputs, n_outputs);
            print(stdout, "  got:     ", got, n_outputs);
        }
        row++;
    }

    int verdict() {
        char extra;
        if (!fault && std::fscanf(file, " %c", &extra) == 1)
            fault = "holds more than its first line says";
        if (fault)
            std::printf("FAILED: %s %s.\n", path, fault);
        else
            std::printf("%s: %lld of %lld vectors differ.\n", mismatches ? "FAILED" : "PASSED", mismatches, rows);
        return fault ? 2 : mismatches ? 1 : 0;
    }

  private:
    static void print(std::FILE *file, const char *label, const long long *words, int count) {
        std::fputs(label, file);
        for (int k = 0; k < count; k++)
            std::fprintf(file, " %lld", words[k]);
        std::fputs("\n", file);
    }

    const char *path;
    std::FILE *file, *outputs;
    const char *fault;
    long long rows, row, mismatches;
};

template <class Port, class Word> Port port_of(long long word) {
    Port port = 0;
    port.range() = Word(word);
    return port;
}

} // namespace forest_test

// For co-simulation the HLS tools rewrite the call of the top function. That works only if the call is
// unqualified and stands in a global function. The underscores keep local names from hiding the top's.
int main(int _argc, char **_argv) {
    forest_test::Vectors _vectors(_argc > 1 ? _argv[1] : "vectors.txt", _argc > 2 ? _argv[2] : NULL);
    while (_vectors.next()) {
        ap_ufixed<16,0,AP_TRN,AP_SAT> _x0 = forest_test::port_of<ap_ufixed<16,0,AP_TRN,AP_SAT>, ap_uint<16>>(_vectors.words[0]);
        ap_ufixed<16,0,AP_TRN,AP_SAT> _x1 = forest_test::port_of<ap_ufixed<16,0,AP_TRN,AP_SAT>, ap_uint<16>>(_vectors.words[1]);
        ap_ufixed<16,0,AP_TRN,AP_SAT> _x2 = forest_test::port_of<ap_ufixed<16,0,AP_TRN,AP_SAT>, ap_uint<16>>(_vectors.words[2]);
        ap_ufixed<16,0,AP_TRN,AP_SAT> _x3 = forest_test::port_of<ap_ufixed<16,0,AP_TRN,AP_SAT>, ap_uint<16>>(_vectors.words[3]);
        ap_ufixed<16,0,AP_TRN,AP_SAT> _x4 = forest_test::port_of<ap_ufixed<16,0,AP_TRN,AP_SAT>, ap_uint<16>>(_vectors.words[4]);
        ap_ufixed<14,12,AP_TRN,AP_SAT> _x5 = forest_test::port_of<ap_ufixed<14,12,AP_TRN,AP_SAT>, ap_uint<14>>(_vectors.words[5]);
        ap_ufixed<14,12,AP_TRN,AP_SAT> _x6 = forest_test::port_of<ap_ufixed<14,12,AP_TRN,AP_SAT>, ap_uint<14>>(_vectors.words[6]);
        ap_fixed<8,5,AP_TRN,AP_SAT> _y0 = 0;
        forest(_x0, _x1, _x2, _x3, _x4, _x5, _x6, _y0);
        _vectors.got[0] = ap_int<8>(_y0.range()).to_int64();
        _vectors.compare();
    }
    return _vectors.verdict();
}
