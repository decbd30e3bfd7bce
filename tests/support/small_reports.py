"""A project with every kind of report, cut down to what the readers look at. The figures are made up."""

CSYNTH_XML = """<profile>
<ReportVersion><Version>2023.2</Version></ReportVersion>
<UserAssignments><Part>xcvu13p-flga2577-2-e</Part><TopModelName>Tagger</TopModelName>
<TargetClockPeriod>4.00</TargetClockPeriod></UserAssignments>
<PerformanceEstimates>
<SummaryOfTimingAnalysis><EstimatedClockPeriod>2.75</EstimatedClockPeriod></SummaryOfTimingAnalysis>
<SummaryOfOverallLatency><Best-caseLatency>9</Best-caseLatency><Worst-caseLatency>9</Worst-caseLatency>
<Interval-min>1</Interval-min><Interval-max>1</Interval-max></SummaryOfOverallLatency></PerformanceEstimates>
<AreaEstimates><Resources><BRAM_18K>2</BRAM_18K><DSP>3</DSP><FF>400</FF><LUT>900</LUT></Resources>
</AreaEstimates></profile>
"""
CSYNTH = """== Vivado HLS Report for 'Tagger'
* Version:        2019.2
* Target device:  xcvu13p-flga2577-2-e
== Performance Estimates
+ Timing:
    +--------+---------+----------+
    |  Clock |  Target | Estimated|
    +--------+---------+----------+
    |ap_clk  | 4.00 ns | 2.750 ns |
    +--------+---------+----------+

+ Latency:
    +---------+---------+-----+-----+
    |  Latency (cycles) |  Interval |
    |   min   |   max   | min | max |
    +---------+---------+-----+-----+
    |        9|        9|    1|    1|
    +---------+---------+-----+-----+

== Utilization Estimates
+-----------+---------+-------+-----+-----+
|   Name    | BRAM_18K| DSP48E|  FF | LUT |
+-----------+---------+-------+-----+-----+
|Expression |        -|      -|    0|  100|
|Total      |        2|      3|  400|  900|
+-----------+---------+-------+-----+-----+
"""
SUMMARY = """== Synthesis Summary Report of 'Tagger'
    * Version:        2023.2
    * Target device:  xcvu13p-flga2577-2-e
+ Performance & Resource Estimates:
    +----------+------+---------+--------+---------+--------+--------+----------+----------+
    | Modules  |      | Latency | Latency|         |        |        |          |          |
    | & Loops  | Slack| (cycles)|  (ns)  | Interval|  BRAM  |   DSP  |    FF    |    LUT   |
    +----------+------+---------+--------+---------+--------+--------+----------+----------+
    |+ Tagger  |  0.17|        9|  36.000|        1| 2 (~0%)| 3 (~0%)| 400 (~0%)| 900 (~0%)|
    +----------+------+---------+--------+---------+--------+--------+----------+----------+
"""
COSIM = """+   RTL    +  Status  +-----------------+-----------------+
|          |          | min | avg | max | min | avg | max |
|      VHDL|        NA|   NA|   NA|   NA|   NA|   NA|   NA|
|   Verilog|      Pass|    9|    9|    9|    1|    1|    1|
"""
EXPORT_XML = """<profile><RunData><RUN_TYPE>impl</RUN_TYPE><VIVADO_VERSION>v.2023.2</VIVADO_VERSION></RunData>
<TimingReport><TargetClockPeriod>4.000</TargetClockPeriod><AchievedClockPeriod>3.500</AchievedClockPeriod>
<TIMING_MET>TRUE</TIMING_MET></TimingReport>
<AreaReport><Resources><BRAM>2</BRAM><DSP>3</DSP><FF>350</FF><LUT>300</LUT></Resources></AreaReport></profile>
"""
_USED = "LUT:  300\nFF:   350\nDSP:    3\nBRAM:   2\n"
EXPORT = f"""== Vivado Place & Route Results
    * Version:         2023.2
== Place & Route Resource Summary
{_USED}== Place & Route Timing Summary
* Timing was met
+------------+-------------+
| Timing     | Period (ns) |
+------------+-------------+
| Target     | 4.000       |
| Post-Route | 3.500       |
+------------+-------------+
"""
SHORT_EXPORT = f"""Implementation tool: Xilinx Vivado v.2023.2
#=== Post-Implementation Resource usage ===
{_USED}#=== Final timing ===
CP required:                     4.000
CP achieved post-implementation: 3.500
Timing met
"""
_HEADING = "| Tool Version : Vivado v.2023.2\n| Design       : Tagger\n| Design State : Routed\n\n"
UTILIZATION = f"""{_HEADING}Utilization Design Information

|    Site Type   | Used | Available |
| CLB LUTs       |  300 |   1728000 |
| CLB Registers  |  350 |   3456000 |
| Block RAM Tile |    1 |      2688 |
| DSPs           |    3 |     12288 |
"""
TIMING = f"""{_HEADING}Timing Summary Report
| Design Timing Summary

    WNS(ns)      TNS(ns)      WHS(ns)     WPWS(ns)
    -------      -------      -------     --------
      0.500        0.000        0.040        1.200

Clock   Waveform(ns)    Period(ns)  Frequency(MHz)
-----   ------------    ----------  --------------
ap_clk  {{0.000 2.000}}   4.000       250.000

"""
LOG = """****** Vitis HLS - High-Level Synthesis v2023.2 (64-bit)
ERROR: [HLS 200-101] config_array_partition: Unknown option '-maximum_size'.
ERROR: [HLS 200-101] config_array_partition: Unknown option '4096'.
INFO: [HLS 200-789] **** Estimated Fmax: 363.64 MHz
INFO: [HLS 200-112] Total CPU user time: 9 seconds.
"""

PROJECT = {
    "vitis_hls.log": LOG,
    "solution1/syn/report/Tagger_csynth.xml": CSYNTH_XML,
    "solution1/syn/report/Tagger_csynth.rpt": CSYNTH,
    "solution1/syn/report/csynth.rpt": SUMMARY,
    "solution1/sim/report/Tagger_cosim.rpt": COSIM,
    "solution1/impl/report/verilog/export_impl.xml": EXPORT_XML,
    "solution1/impl/report/verilog/export_impl.rpt": EXPORT,
    "solution1/impl/report/verilog/Tagger_export.rpt": SHORT_EXPORT,
    "solution1/impl/verilog/utilization.rpt": UTILIZATION,
    "solution1/impl/verilog/timing.rpt": TIMING,
}
