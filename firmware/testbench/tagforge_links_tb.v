`timescale 1ns / 1ps
`include "tagforge_layout.vh"

// Plays an EMP pattern file into tagforge_links, writes what comes out as another, and compares every
// flag and bit with the expected file at the stated latency. The last line printed says PASSED or FAILED.
// Plusargs: +input=FILE +expected=FILE +captured=FILE. It reads the files as tagforge writes them.
module tagforge_links_tb;
    localparam RX_LINKS = `TAGFORGE_CORES * `TAGFORGE_INPUT_LINKS;
    localparam TX_LINKS = `TAGFORGE_CORES * `TAGFORGE_OUTPUT_LINKS;
    localparam MOST_LINKS = RX_LINKS > TX_LINKS ? RX_LINKS : TX_LINKS;
    localparam LATENCY = `TAGFORGE_LINK_LATENCY;

    reg                    clk = 0;
    reg  [3:0]             rx_flags = 0;
    reg  [64*RX_LINKS-1:0] rx_data = 0;
    wire [3:0]             tx_flags;
    wire [64*TX_LINKS-1:0] tx_data;

    tagforge_links links (
        .clk(clk),
        .rx_start_of_orbit(rx_flags[3]), .rx_start(rx_flags[2]), .rx_last(rx_flags[1]), .rx_valid(rx_flags[0]),
        .tx_start_of_orbit(tx_flags[3]), .tx_start(tx_flags[2]), .tx_last(tx_flags[1]), .tx_valid(tx_flags[0]),
        .rx_data(rx_data), .tx_data(tx_data)
    );

    reg [8*1024-1:0]        path;
    reg                     has_frame, has_input;
    reg [3:0]               flags;
    reg [63:0]              word;
    reg [64*MOST_LINKS-1:0] data;
    integer inputs = 0, expected = 0, captured = 0, frame, number, k, next_jet = 0, compared = 0, errors = 0;

    task skip_heading(input integer file);
        repeat (4) while ($fgetc(file) != "\n" && !$feof(file)) begin
        end
    endtask

    // Sets has_frame, flags and data. Past the end of the file the links are idle.
    task read_frame(input integer file, input integer count);
        begin
            {flags, data} = 0;
            has_frame = $fscanf(file, " Frame %d", number) == 1;
            for (k = 0; has_frame && k < count; k = k + 1) begin
                if ($fscanf(file, " %b %h", flags, word) != 2) errors = errors + 1;
                data[64*k +: 64] = word;
            end
        end
    endtask

    initial begin
        if ($value$plusargs("input=%s", path)) inputs = $fopen(path, "r");
        if ($value$plusargs("expected=%s", path)) expected = $fopen(path, "r");
        if ($value$plusargs("captured=%s", path)) captured = $fopen(path, "w");
        if (inputs == 0 || expected == 0 || captured == 0) begin
            $display("FAILED: cannot open +input, +expected or +captured");
            $stop;
        end
        skip_heading(inputs);
        skip_heading(expected);
        $fwrite(captured, "ID: simulation\n");
        $fwrite(captured, "Metadata: (strobe,) start of orbit, start of packet, end of packet, valid\n\n");
        $fwrite(captured, "      Link  ");
        for (k = 0; k < TX_LINKS; k = k + 1)
            $fwrite(captured, "            %03d        ", k + `TAGFORGE_FIRST_OUTPUT_LINK);
        $fwrite(captured, "\n");

        has_frame = 1;
        for (frame = 0; has_frame || has_input; frame = frame + 1) begin
            read_frame(inputs, RX_LINKS);
            {has_input, rx_flags, rx_data} = {has_frame, flags, data[64*RX_LINKS-1:0]};
            #1;
            $fwrite(captured, "Frame %04d  ", frame);
            for (k = 0; k < TX_LINKS; k = k + 1) $fwrite(captured, "  %b %h", tx_flags, tx_data[64*k +: 64]);
            $fwrite(captured, "\n");

            if (frame < LATENCY) begin
                has_frame = 1;
                {flags, data} = 0;
            end else read_frame(expected, TX_LINKS);
            if (flags[0]) compared = compared + 1;
            for (k = 0; k < TX_LINKS; k = k + 1)
                if ({tx_flags, tx_data[64*k +: 64]} !== {flags, data[64*k +: 64]}) begin
                    if (errors == 0)
                        $display("frame %0d, link %0d: expected %b %h, got %b %h",
                                 frame, k + `TAGFORGE_FIRST_OUTPUT_LINK,
                                 flags, data[64*k +: 64], tx_flags, tx_data[64*k +: 64]);
                    errors = errors + 1;
                end
            if (links.lane[0].jet_valid) begin
                if (frame < next_jet) begin
                    if (errors == 0) $display("frame %0d: jets come too close for the core", frame);
                    errors = errors + 1;
                end
                next_jet = frame + `TAGFORGE_CORE_INTERVAL;
            end
            clk = 1;
            #1 clk = 0;
        end
        $fclose(captured);
        if (errors != 0 || compared == 0) begin
            $display("FAILED: %0d errors, with %0d valid frames expected", errors, compared);
            $stop;
        end
        $display("PASSED: %0d valid frames, %0d cycles from link to link", compared, LATENCY);
        $finish;
    end
endmodule
