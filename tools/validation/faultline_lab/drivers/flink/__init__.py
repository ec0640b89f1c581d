"""Apache Flink on a standalone session cluster: a checkpointed stream and a batch job."""

from .batch import FlinkBatchDriver
from .stream import FlinkStreamDriver

DRIVERS = (FlinkStreamDriver(), FlinkBatchDriver())
