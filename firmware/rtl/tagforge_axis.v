`timescale 1ns / 1ps
`include "tagforge_layout.vh"

// A tagger as an AXI4-Stream block: one jet in and one result out per transfer, each padded to whole bytes.
// The core cannot stall, so a jet is accepted only when the queue has a place for its result.
module tagforge_axis (
    input  wire                                       aclk,
    input  wire                                       aresetn,
    input  wire                                       s_axis_tvalid,
    output wire                                       s_axis_tready,
    /* verilator lint_off UNUSED */  // the padding
    input  wire [(`TAGFORGE_JET_BITS+7)/8*8-1:0]      s_axis_tdata,
    /* verilator lint_on UNUSED */
    input  wire                                       s_axis_tlast,
    output wire                                       m_axis_tvalid,
    input  wire                                       m_axis_tready,
    output reg  [(`TAGFORGE_RESULT_BITS+7)/8*8-1:0]   m_axis_tdata,
    output wire                                       m_axis_tlast
);
    function integer bits_to_count(input integer places);
        for (bits_to_count = 1; (1 << bits_to_count) < places; bits_to_count = bits_to_count + 1) begin
        end
    endfunction

    localparam LATENCY = `TAGFORGE_CORE_LATENCY;
    localparam INTERVAL = `TAGFORGE_CORE_INTERVAL;
    // A result leaves LATENCY + 1 cycles after its jet at the earliest, and frees its place a cycle later.
    localparam ADDRESS_BITS = bits_to_count(LATENCY + 2);

    // Counts of jets accepted, results written and results read, with one bit to tell full from empty.
    reg [ADDRESS_BITS:0] accepted, written, read;
    reg [`TAGFORGE_RESULT_BITS:0] queue [0:(1<<ADDRESS_BITS)-1];
    // The core has no reset: after one, results still inside it are dropped while this runs out.
    reg [LATENCY-1:0] draining;
    // Keeps jets INTERVAL cycles apart.
    reg [INTERVAL-1:0] resting;

    wire [`TAGFORGE_RESULT_BITS-1:0] result;
    wire result_valid, result_last;
    wire is_full = accepted == {~read[ADDRESS_BITS], read[ADDRESS_BITS-1:0]};
    wire accept = s_axis_tvalid & s_axis_tready;
    wire [`TAGFORGE_RESULT_BITS:0] oldest = queue[read[ADDRESS_BITS-1:0]];

    tagforge_core core (
        .clk(aclk), .jet_valid(accept), .jet(s_axis_tdata[`TAGFORGE_JET_BITS-1:0]),
        .result_valid(result_valid), .result(result)
    );
    tagforge_delay #(.CYCLES(LATENCY)) last (.clk(aclk), .now(s_axis_tlast), .delayed(result_last));

    initial {accepted, written, read, draining, resting} = 0;
    always @(posedge aclk) begin
        if (result_valid) queue[written[ADDRESS_BITS-1:0]] <= {result_last, result};
        resting <= (accept ? {INTERVAL{1'b1}} : resting) >> 1;
        if (!aresetn) begin
            {accepted, written, read} <= 0;
            draining <= {LATENCY{1'b1}};
        end else begin
            draining <= draining >> 1;
            if (accept) accepted <= accepted + 1'b1;
            if (result_valid && !draining[0]) written <= written + 1'b1;
            if (m_axis_tvalid && m_axis_tready) read <= read + 1'b1;
        end
    end

    assign s_axis_tready = aresetn && !draining[0] && !resting[0] && !is_full;
    assign m_axis_tvalid = aresetn && written != read;
    assign m_axis_tlast = oldest[`TAGFORGE_RESULT_BITS];
    always @* begin
        m_axis_tdata = 0;
        m_axis_tdata[`TAGFORGE_RESULT_BITS-1:0] = oldest[`TAGFORGE_RESULT_BITS-1:0];
    end
endmodule
