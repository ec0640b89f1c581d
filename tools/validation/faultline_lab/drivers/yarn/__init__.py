"""MapReduce on YARN, with HDFS."""

from .driver import YarnDriver

DRIVERS = (YarnDriver(),)
