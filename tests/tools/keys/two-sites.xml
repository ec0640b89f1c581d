<?xml version="1.0"?>
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="fast" prefix="f" suffix="" radical="0-1" speed="2Gf" bw="125MBps" lat="0us"/>
    <cluster id="slow" prefix="s" suffix="" radical="0-1" speed="1Gf" bw="125MBps" lat="0us"/>
    <link id="wan" bandwidth="1GBps" latency="1ms"/>
    <zoneRoute src="fast" dst="slow" gw_src="ffast_router" gw_dst="sslow_router"><link_ctn id="wan"/></zoneRoute>
  </zone>
</platform>
