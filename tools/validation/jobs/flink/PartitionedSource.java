import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.core.io.InputStatus;

/**
 * Each subtask emits its own partition: the ids offset * parallelism + subtask index, from offset 0. Its offset is
 * checkpointed. It requests no split, since the first wave of a batch stage would take those of the later waves.
 */
@SuppressWarnings("serial")
abstract class PartitionedSource extends NumberSequenceSource {
  static final long END_OF_PARTITION = -1;

  PartitionedSource() { super(0, Integer.MAX_VALUE); }

  /** Returns the time until the record is available, which is 0 if it is, or END_OF_PARTITION. */
  abstract long computeDelayMillis(long id) throws IOException;

  @Override public SourceReader<Long, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new SourceReader<>() {
      private long nextId = context.getIndexOfSubtask();
      private CompletableFuture<Void> availability = CompletableFuture.completedFuture(null);

      @Override public void start() {}
      @Override public void close() {}
      @Override public void notifyNoMoreSplits() {}
      @Override public CompletableFuture<Void> isAvailable() { return availability; }
      @Override public void addSplits(List<NumberSequenceSplit> splits) { nextId = splits.getFirst().from(); }

      @Override public List<NumberSequenceSplit> snapshotState(long checkpointId) {
        return List.of(new NumberSequenceSplit("partition-" + context.getIndexOfSubtask(), nextId, Integer.MAX_VALUE));
      }

      @Override public InputStatus pollNext(ReaderOutput<Long> output) throws IOException {
        long delayMillis = computeDelayMillis(nextId);
        if (delayMillis == END_OF_PARTITION) return InputStatus.END_OF_INPUT;
        if (delayMillis > 0) {
          availability = new CompletableFuture<Void>().completeOnTimeout(null, delayMillis, TimeUnit.MILLISECONDS);
          return InputStatus.NOTHING_AVAILABLE;
        }
        output.collect(nextId);
        nextId += context.currentParallelism();
        return InputStatus.MORE_AVAILABLE;
      }
    };
  }
}
