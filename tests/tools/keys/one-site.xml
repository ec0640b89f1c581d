<?xml version="1.0"?>
<platform version="4.1">
  <cluster id="only" prefix="n" suffix="" radical="0-1" speed="1Gf" bw="125MBps" lat="0us"/>
</platform>
