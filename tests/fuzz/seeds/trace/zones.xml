<?xml version="1.0"?>
<platform version="4.1"><zone id="w" routing="Floyd">
  <cluster id="c" prefix="c" radical="0-2,5" speed="1Gf" bw="1Gbps" lat="1ms" bb_bw="2Gbps" limiter_link="1Gbps"/>
  <cluster id="t" prefix="t" radical="0-3" speed="2Gf" bw="1Gbps" topology="FAT_TREE" topo_parameters="2;2,2;1,2;1,2"/>
  <zone id="z" routing="Full">
    <host id="h" speed="1Gf,2Gf" pstate="1" core="2"><disk read_bw="1MBps" write_bw="2MBps"/></host><router id="r"/>
    <link id="l" bandwidth="1GBps" sharing_policy="SPLITDUPLEX"/>
    <route src="h" dst="r"><link_ctn id="l" direction="UP"/></route>
  </zone>
  <link id="m" bandwidth="1GBps" latency="5ms" sharing_policy="FATPIPE"/>
  <zoneRoute src="c" dst="t" gw_src="cc_router" gw_dst="tt_router"><link_ctn id="m"/></zoneRoute>
  <zoneRoute src="t" dst="z" gw_src="tt_router" gw_dst="r"><link_ctn id="m"/></zoneRoute>
</zone></platform>
