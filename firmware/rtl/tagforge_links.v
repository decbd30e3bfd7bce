`timescale 1ns / 1ps
`include "tagforge_layout.vh"

// A tagger between 64-bit links. Link k is bits 64k+63 to 64k of a data bus, and all links share the flags.
// The output repeats the input's framing, `TAGFORGE_LINK_LATENCY cycles later.
module tagforge_links (
    input  wire                                                 clk,
    input  wire                                                 rx_start_of_orbit,
    input  wire                                                 rx_start,
    input  wire                                                 rx_last,
    input  wire                                                 rx_valid,
    input  wire [64*`TAGFORGE_CORES*`TAGFORGE_INPUT_LINKS-1:0]  rx_data,
    output wire                                                 tx_start_of_orbit,
    output wire                                                 tx_start,
    output wire                                                 tx_last,
    output wire                                                 tx_valid,
    output wire [64*`TAGFORGE_CORES*`TAGFORGE_OUTPUT_LINKS-1:0] tx_data
);
    localparam RX_BITS = 64 * `TAGFORGE_INPUT_LINKS;
    localparam TX_BITS = 64 * `TAGFORGE_OUTPUT_LINKS;

    tagforge_delay #(.WIDTH(4), .CYCLES(`TAGFORGE_LINK_LATENCY)) flags (
        .clk(clk),
        .now({rx_start_of_orbit, rx_start, rx_last, rx_valid}),
        .delayed({tx_start_of_orbit, tx_start, tx_last, tx_valid})
    );

    genvar k;
    generate
        for (k = 0; k < `TAGFORGE_CORES; k = k + 1) begin : lane
            wire                             jet_valid, result_valid;
            wire [`TAGFORGE_JET_BITS-1:0]    jet;
            wire [`TAGFORGE_RESULT_BITS-1:0] result;

            tagforge_unpack #(
                .LINKS(`TAGFORGE_INPUT_LINKS), .FRAMES(`TAGFORGE_FRAMES_PER_JET), .BITS(`TAGFORGE_JET_BITS)
            ) unpack (
                .clk(clk), .start(rx_start), .valid(rx_valid), .data(rx_data[RX_BITS*k +: RX_BITS]),
                .jet_valid(jet_valid), .jet(jet)
            );
            tagforge_core core (
                .clk(clk), .jet_valid(jet_valid), .jet(jet), .result_valid(result_valid), .result(result)
            );
            tagforge_pack #(.LINKS(`TAGFORGE_OUTPUT_LINKS), .BITS(`TAGFORGE_RESULT_BITS)) pack (
                .clk(clk), .result_valid(result_valid), .result(result), .data(tx_data[TX_BITS*k +: TX_BITS])
            );
        end
    endgenerate
endmodule
