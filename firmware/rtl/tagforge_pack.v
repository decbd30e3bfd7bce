`timescale 1ns / 1ps

// Sends a result over LINKS 64-bit links, lowest bits first, from the cycle after `result_valid`.
// Zeros follow until the next result.
module tagforge_pack #(
    parameter LINKS = 1,
    parameter BITS = 64
) (
    input  wire                clk,
    input  wire                result_valid,
    input  wire [BITS-1:0]     result,
    output wire [64*LINKS-1:0] data
);
    localparam FRAME_BITS = 64 * LINKS;
    localparam FRAMES = (BITS + FRAME_BITS - 1) / FRAME_BITS;

    reg [FRAME_BITS*FRAMES-1:0] queue;

    initial queue = 0;
    always @(posedge clk) begin
        queue <= queue >> FRAME_BITS;
        if (result_valid) queue[BITS-1:0] <= result;
    end
    assign data = queue[FRAME_BITS-1:0];
endmodule
