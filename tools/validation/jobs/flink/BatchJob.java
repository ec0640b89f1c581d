import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.Partitioner;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;
import org.apache.flink.util.ParameterTool;

/**
 * Three stages with two all-to-all shuffles. "transform" computes while it reads. "aggregate" is keyed, so Flink sorts
 * all its input first; it writes each key's record count, id sum and payload bytes to lab.directory/KEY.result.
 */
@SuppressWarnings("serial")
final class BatchJob {
  private BatchJob() {}

  static void buildGraph(StreamExecutionEnvironment environment, ParameterTool parameters) {
    int parallelism = environment.getParallelism();
    long recordNanos = parameters.getLong("lab.record-nanos");
    environment.setMaxParallelism(Records.MAX_PARALLELISM)
        .fromSource(new BoundedSource(parameters.getLong("lab.record-count")), WatermarkStrategy.noWatermarks(), "generate", Types.LONG)
        .setParallelism(parallelism)
        .map(new RecordBuilder(Records.findBalancedKeys(parallelism, parallelism),
            Records.generateBytes(parameters.getInt("lab.record-bytes"), 0)), Records.TYPE)
        .setParallelism(parallelism)
        .map(new PacedIdentity(recordNanos)).setParallelism(parallelism)
        .partitionCustom(new OffsetPartitioner(), new IdField())
        .map(new PacedIdentity(recordNanos)).name("transform").setParallelism(parallelism)
        .keyBy(new Records.KeyField())
        .process(new Aggregator(parameters.getRequired("lab.directory"), recordNanos)).name("aggregate").setParallelism(parallelism)
        .sinkTo(new DiscardingSink<>()).setParallelism(parallelism);
  }

  private static final class BoundedSource extends PartitionedSource {
    private final long recordCount;

    BoundedSource(long recordCount) { this.recordCount = recordCount; }

    @Override long computeDelayMillis(long id) { return id < recordCount ? 0 : END_OF_PARTITION; }
  }

  /** In base `parallelism`, the digits of an id are its aggregate, transform and generate subtasks. */
  private record RecordBuilder(int[] keys, byte[] payload) implements MapFunction<Long, Tuple3<Integer, Long, byte[]>> {
    @Override public Tuple3<Integer, Long, byte[]> map(Long id) {
      return Tuple3.of(keys[(int) (id / keys.length / keys.length % keys.length)], id, payload);
    }
  }

  private static final class IdField implements KeySelector<Tuple3<Integer, Long, byte[]>, Long> {
    @Override public Long getKey(Tuple3<Integer, Long, byte[]> record) { return record.f1; }
  }

  private static final class OffsetPartitioner implements Partitioner<Long> {
    @Override public int partition(Long id, int partitionCount) { return (int) (id / partitionCount % partitionCount); }
  }

  private static final class PacedIdentity extends RichMapFunction<Tuple3<Integer, Long, byte[]>, Tuple3<Integer, Long, byte[]>> {
    private final long recordNanos;
    private transient Pacer pacer;

    PacedIdentity(long recordNanos) { this.recordNanos = recordNanos; }

    @Override public void open(OpenContext context) { pacer = new Pacer(recordNanos, getRuntimeContext()); }

    @Override public Tuple3<Integer, Long, byte[]> map(Tuple3<Integer, Long, byte[]> record) throws InterruptedException {
      pacer.sleepForRecord();
      return record;
    }
  }

  /** Each subtask has one key, so its totals need no keyed state. */
  private static final class Aggregator extends KeyedProcessFunction<Integer, Tuple3<Integer, Long, byte[]>, Long> {
    private final String directory;
    private final long recordNanos;
    private transient Pacer pacer;
    private long recordCount;
    private long idSum;
    private long payloadBytes;

    Aggregator(String directory, long recordNanos) {
      this.directory = directory;
      this.recordNanos = recordNanos;
    }

    @Override public void open(OpenContext context) { pacer = new Pacer(recordNanos, getRuntimeContext()); }

    @Override public void processElement(Tuple3<Integer, Long, byte[]> record, Context context, Collector<Long> output)
        throws InterruptedException {
      if (recordCount++ == 0) context.timerService().registerEventTimeTimer(Long.MAX_VALUE);
      idSum += record.f1;
      payloadBytes += record.f2.length;
      pacer.sleepForRecord();
    }

    /** In batch mode the timer fires after the key's last record. */
    @Override public void onTimer(long timestamp, OnTimerContext context, Collector<Long> output) throws IOException {
      Files.writeString(Path.of(directory, context.getCurrentKey() + ".result"), recordCount + " " + idSum + " " + payloadBytes);
    }
  }
}
