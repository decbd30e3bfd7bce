`timescale 1ns / 1ps

// A delay of CYCLES clock cycles (1 or more). It starts full of zeros and has no reset.
module tagforge_delay #(
    parameter WIDTH = 1,
    parameter CYCLES = 1
) (
    input  wire             clk,
    input  wire [WIDTH-1:0] now,
    output wire [WIDTH-1:0] delayed
);
    reg  [WIDTH*CYCLES-1:0]     held;
    wire [WIDTH*(CYCLES+1)-1:0] taps = {held, now};

    initial held = 0;
    always @(posedge clk) held <= taps[WIDTH*CYCLES-1:0];
    assign delayed = taps[WIDTH*CYCLES +: WIDTH];
endmodule
