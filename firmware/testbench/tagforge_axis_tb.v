`timescale 1ns / 1ps
`include "tagforge_layout.vh"

// Sends random jets through tagforge_axis at full rate, with gaps, under back-pressure and across resets.
// A second, bare core says what each result must be. The last line printed says PASSED or FAILED.
module tagforge_axis_tb;
    localparam JET_BITS = `TAGFORGE_JET_BITS;
    localparam RESULT_BITS = `TAGFORGE_RESULT_BITS;
    localparam LATENCY = `TAGFORGE_CORE_LATENCY;
    localparam INTERVAL = `TAGFORGE_CORE_INTERVAL;
    localparam IN_BITS = (JET_BITS + 7) / 8 * 8;
    localparam OUT_BITS = (RESULT_BITS + 7) / 8 * 8;
    // Long enough to fill the queue, whose depth is below twice the latency.
    localparam STALL_CYCLES = 200 + 4 * LATENCY * INTERVAL;
    localparam PHASE_CYCLES = 4 * STALL_CYCLES;
    localparam PHASES = 8;

    reg                    clk = 0, aresetn = 0, s_valid = 0, s_last = 0, m_ready = 0;
    reg  [IN_BITS-1:0]     s_data = 0;
    wire                   s_ready, m_valid, m_last, bare_valid;
    wire [OUT_BITS-1:0]    m_data;
    wire [RESULT_BITS-1:0] bare_result;

    tagforge_axis stream (
        .aclk(clk), .aresetn(aresetn),
        .s_axis_tvalid(s_valid), .s_axis_tready(s_ready), .s_axis_tdata(s_data), .s_axis_tlast(s_last),
        .m_axis_tvalid(m_valid), .m_axis_tready(m_ready), .m_axis_tdata(m_data), .m_axis_tlast(m_last)
    );
    tagforge_core bare (
        .clk(clk), .jet_valid(s_valid & s_ready), .jet(s_data[JET_BITS-1:0]),
        .result_valid(bare_valid), .result(bare_result)
    );

    reg [OUT_BITS-1:0] results [0:PHASES*PHASE_CYCLES];
    reg                lasts [0:PHASES*PHASE_CYCLES];
    reg [IN_BITS-1:0]  jet;
    reg                taken = 0, stalled = 0;
    integer cycle, phase, k, sent = 0, computed = 0, next = 0, received = 0, refusals = 0, errors = 0;
    integer since_taken = INTERVAL;

    function chance(input integer percent);
        chance = $unsigned($random) % 100 < percent;
    endfunction

    task fail(input [8*48-1:0] reason);
        begin
            if (errors == 0) $display("cycle %0d: %0s", cycle, reason);
            errors = errors + 1;
        end
    endtask

    initial begin
        for (cycle = 0; cycle < PHASES * PHASE_CYCLES; cycle = cycle + 1) begin
            // 0 full rate, 1 gaps, 2 and 3 back-pressure, 4 long stalls, 5 and 6 resets, 7 emptying
            phase = cycle / PHASE_CYCLES;
            aresetn = cycle > 1 && !((phase == 5 || phase == 6) && cycle % STALL_CYCLES == 99);
            if (taken || !s_valid || !aresetn) begin
                for (k = 0; k < IN_BITS; k = k + 1) jet[k] = chance(cycle % 2 == 1 ? 50 : 10);
                s_data = jet;
                s_last = chance(20);
                s_valid = aresetn && phase != 7 && chance(phase == 1 || phase == 3 ? 40 : 100);
            end
            case (phase)
                2, 3, 6: m_ready = chance(35);
                4: m_ready = cycle % (2 * STALL_CYCLES) > 3 * STALL_CYCLES / 2;
                default: m_ready = 1;
            endcase
            #1;

            taken = s_valid && s_ready;
            if (since_taken < INTERVAL) begin
                if (taken) fail("jets come too close for the core");
            end else if (s_valid && !s_ready) begin
                refusals = refusals + 1;
                if (phase == 0 && cycle > LATENCY + 2) fail("it stalls at full rate");
            end
            since_taken = taken ? 1 : since_taken + 1;
            if (stalled && aresetn && !m_valid) fail("tvalid fell before the transfer");
            if (m_valid !== 1'b0) begin
                if (!aresetn || next >= computed) fail("a result has no jet");
                else if ({m_last, m_data} !== {lasts[next], results[next]}) fail("a result is wrong");
                if (m_ready) begin
                    next = next + 1;
                    received = received + 1;
                end
            end
            stalled = m_valid && !m_ready;
            if (bare_valid) begin
                results[computed] = 0;
                results[computed][RESULT_BITS-1:0] = bare_result;
                computed = computed + 1;
            end
            if (taken) begin
                lasts[sent] = s_last;
                sent = sent + 1;
            end
            if (!aresetn) next = sent;
            clk = 1;
            #1 clk = 0;
        end
        if (next != sent) fail("results are missing");
        if (received < PHASE_CYCLES / INTERVAL || refusals < STALL_CYCLES) fail("too few transfers or stalls");
        if (errors != 0) begin
            $display("FAILED: %0d errors", errors);
            $stop;
        end
        $display("PASSED: %0d results, %0d cycles of back-pressure", received, refusals);
        $finish;
    end
endmodule
