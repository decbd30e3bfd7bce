`timescale 1ns / 1ps

// Gathers a jet from a slot of FRAMES consecutive frames of LINKS 64-bit links, lowest bits first.
// The frame with its last bits passes straight through, since the core registers its inputs.
// A frame without `valid`, or with `start`, begins a new slot, so a short packet spoils only its own jet.
module tagforge_unpack #(
    parameter LINKS = 1,
    parameter FRAMES = 1,
    parameter BITS = 64
) (
    /* verilator lint_off UNUSED */  // a jet of one frame needs no clock and no start; padding is unread
    input  wire                clk,
    input  wire                start,
    input  wire                valid,
    input  wire [64*LINKS-1:0] data,
    output wire                jet_valid,
    output wire [BITS-1:0]     jet
);
    localparam FRAME_BITS = 64 * LINKS;
    localparam FILLED = (BITS + FRAME_BITS - 1) / FRAME_BITS;
    wire [FRAME_BITS*FILLED-1:0] frames;
    /* verilator lint_on UNUSED */

    generate
        if (FRAMES == 1) begin : every_frame
            assign jet_valid = valid;
        end else begin : counted
            localparam [FRAMES-1:0] FIRST = 1;
            reg  [FRAMES-1:0] due;  // one bit per frame of a slot
            wire [FRAMES-1:0] place = start ? FIRST : due;

            initial due = FIRST;
            always @(posedge clk) due <= valid ? {place[FRAMES-2:0], place[FRAMES-1]} : FIRST;
            assign jet_valid = valid & place[FILLED-1];
        end

        if (FILLED == 1) begin : whole
            assign frames = data;
        end else begin : gathered
            reg [FRAME_BITS*(FILLED-1)-1:0] earlier;

            initial earlier = 0;
            always @(posedge clk) earlier <= frames[FRAME_BITS*FILLED-1:FRAME_BITS];
            assign frames = {data, earlier};
        end
    endgenerate

    assign jet = frames[BITS-1:0];
endmodule
