<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="world" routing="Full">
    <cluster id="east" prefix="e" suffix="" radical="0-1" speed="2Gf" core="2" bw="125MBps" lat="50us" bb_bw="150MBps" bb_lat="0us" router_id="east-router"/>
    <cluster id="west" prefix="w" suffix="" radical="0-1" speed="1Gf" core="1" bw="1.25GBps" lat="50us" router_id="west-router"/>
    <link id="line" bandwidth="100MBps" latency="5ms"/>
    <zoneRoute src="east" dst="west" gw_src="east-router" gw_dst="west-router"><link_ctn id="line"/></zoneRoute>
  </zone>
</platform>
