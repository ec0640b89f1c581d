import java.io.FileOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.MapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.ParameterTool;

/**
 * A source with a fixed arrival schedule, and a count per key with large state. The files in lab.directory are:
 * "arrivals", the arrival time of each record in ms from the origin, which is negative for those that only load state;
 * "origin", a Unix time in ms; "task-error", which fails one task; and one trace per attempt of a count subtask.
 */
@SuppressWarnings("serial")
final class StreamJob {
  private static final long POLL_INTERVAL_MILLIS = 100;

  private StreamJob() {}

  static void buildGraph(StreamExecutionEnvironment environment, ParameterTool parameters) throws IOException {
    String directory = parameters.getRequired("lab.directory");
    long[] arrivalsMillis = Files.readAllLines(Path.of(directory, "arrivals")).stream().mapToLong(Long::parseLong).toArray();
    int parallelism = environment.getParallelism();
    int keyCount = parameters.getInt("lab.key-count");
    environment.setMaxParallelism(Records.MAX_PARALLELISM)
        .fromSource(new ScheduledSource(directory, arrivalsMillis), WatermarkStrategy.noWatermarks(), "source", Types.LONG)
        .map(new RecordBuilder(Records.findBalancedKeys(keyCount, parallelism), parallelism,
            Records.generateBytes(parameters.getInt("lab.record-bytes"), 0)), Records.TYPE)
        .keyBy(new Records.KeyField())
        .map(new Counter(directory, parameters.getLong("lab.record-nanos"), parameters.getInt("lab.state-bytes") / keyCount))
        .name("count")
        .sinkTo(new DiscardingSink<>());
  }

  /** A record arrives at its time whether or not the job runs. The source never ends. */
  private static final class ScheduledSource extends PartitionedSource {
    private final String directory;
    private final long[] arrivalsMillis;
    private long originMillis;

    ScheduledSource(String directory, long[] arrivalsMillis) {
      this.directory = directory;
      this.arrivalsMillis = arrivalsMillis;
    }

    @Override long computeDelayMillis(long id) throws IOException {
      if (id >= arrivalsMillis.length) return Integer.MAX_VALUE;
      if (arrivalsMillis[(int) id] < 0) return 0;
      if (originMillis == 0) {
        Path originFile = Path.of(directory, "origin");
        if (!Files.exists(originFile)) return POLL_INTERVAL_MILLIS;
        originMillis = Long.parseLong(Files.readString(originFile));
      }
      return Math.max(0, originMillis + arrivalsMillis[(int) id] - System.currentTimeMillis());
    }
  }

  private record RecordBuilder(int[] keys, int parallelism, byte[] payload)
      implements MapFunction<Long, Tuple3<Integer, Long, byte[]>> {
    @Override public Tuple3<Integer, Long, byte[]> map(Long id) {
      return Tuple3.of(keys[(int) (id / parallelism % keys.length)], id, payload);
    }
  }

  /** Traces each record as: Unix time in ms, id, key, and the key's count. */
  private static final class Counter extends RichMapFunction<Tuple3<Integer, Long, byte[]>, Long> {
    private static final int VERIFIED_BYTES = 64;

    private final String directory;
    private final long recordNanos;
    private final int stateBytesPerKey;
    private transient Pacer pacer;
    private transient ValueState<Long> count;
    private transient ValueState<byte[]> blob;
    private transient FileOutputStream trace; // unbuffered, so that it survives SIGKILL

    Counter(String directory, long recordNanos, int stateBytesPerKey) {
      this.directory = directory;
      this.recordNanos = recordNanos;
      this.stateBytesPerKey = stateBytesPerKey;
    }

    @Override public void open(OpenContext context) throws IOException {
      var task = getRuntimeContext().getTaskInfo();
      String name = task.getIndexOfThisSubtask() + "-" + task.getAttemptNumber() + "-" + InetAddress.getLocalHost().getHostName();
      trace = new FileOutputStream(Path.of(directory, name + ".trace").toFile());
      pacer = new Pacer(recordNanos, getRuntimeContext());
      count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
      blob = getRuntimeContext().getState(new ValueStateDescriptor<>("blob", PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO));
    }

    @Override public void close() throws IOException {
      if (trace != null) trace.close();
    }

    @Override public Long map(Tuple3<Integer, Long, byte[]> record) throws IOException, InterruptedException {
      if (Files.deleteIfExists(Path.of(directory, "task-error"))) throw new IllegalStateException("injected task-error");
      if (count.value() == null) {
        count.update(0L);
        blob.update(Records.generateBytes(stateBytesPerKey, record.f0));
      }
      if (Arrays.mismatch(blob.value(), Records.generateBytes(VERIFIED_BYTES, record.f0)) != VERIFIED_BYTES) {
        throw new IOException("corrupt state for key " + record.f0);
      }
      count.update(count.value() + 1);
      pacer.sleepForRecord();
      String line = System.currentTimeMillis() + " " + record.f1 + " " + record.f0 + " " + count.value() + "\n";
      trace.write(line.getBytes(StandardCharsets.UTF_8));
      return record.f1;
    }
  }
}
