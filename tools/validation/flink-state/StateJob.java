import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Fills keyed state, then rewrites 100 entries a second for ever. Arguments: entries, bytes in each, a directory for marks. */
public class StateJob {
  static class Keep extends RichMapFunction<Long, Long> {
    private final long entries;
    private final int bytes;
    private final String marks;
    private transient ValueState<byte[]> state;
    private transient boolean marked;

    Keep(long entries, int bytes, String marks) {
      this.entries = entries;
      this.bytes = bytes;
      this.marks = marks;
    }

    @Override
    public void open(OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("kept", byte[].class));
    }

    @Override
    public Long map(Long record) throws Exception {
      if (record >= entries && state.value() == null) throw new IllegalStateException("an entry was lost");
      // Random, so that nothing can be compressed.
      byte[] value = new byte[bytes];
      new SplittableRandom(record).nextBytes(value);
      state.update(value);
      if (record >= entries && !marked) {
        Files.createTempFile(Path.of(marks), "running", "");
        marked = true;
      }
      return record;
    }
  }

  public static void main(String[] arguments) throws Exception {
    long entries = Long.parseLong(arguments[0]);
    var environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.fromSequence(0, Long.MAX_VALUE - 1).setParallelism(1)
        .map(record -> {
          if (record >= entries) Thread.sleep(10);
          return record;
        }).setParallelism(1)
        .keyBy(record -> record % entries)
        .map(new Keep(entries, Integer.parseInt(arguments[1]), arguments[2]))
        .sinkTo(new DiscardingSink<>());
    environment.execute();
  }
}
