import static java.nio.file.StandardOpenOption.APPEND;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.OutputCommitter;
import org.apache.hadoop.mapreduce.RecordWriter;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/** The tasks. Each map sends each of its records to every reduce, which writes a prefix of it. */
final class PacedJob {
  private PacedJob() {}

  /** The job's parameters, from the keys that start with {@code lab.}. */
  record Shape(int mapCount, int recordsPerMap, int recordBytes, int outputRecordBytes) {
    static Shape readFrom(Configuration configuration) {
      return new Shape(
          configuration.getInt("lab.map_count", 0),
          configuration.getInt("lab.records_per_map", 0),
          configuration.getInt("lab.record_bytes", 0),
          configuration.getInt("lab.output_record_bytes", 0));
    }

    int countRecords() {
      return mapCount * recordsPerMap;
    }

    byte[] createRecord(int recordId) {
      byte[] record = new byte[recordBytes];
      Arrays.fill(record, (byte) recordId);
      return ByteBuffer.wrap(record).putInt(recordId).array();
    }
  }

  /** Limits a task to one record per step. Time lost in a stall is not regained. */
  private static final class RateLimiter {
    private final long stepNanos;
    private long dueNanos = System.nanoTime();

    RateLimiter(double durationSeconds, int stepCount) {
      stepNanos = (long) (durationSeconds * 1e9 / stepCount);
    }

    void waitForStep() throws InterruptedException {
      dueNanos = Math.max(dueNanos + stepNanos, System.nanoTime());
      TimeUnit.NANOSECONDS.sleep(dueNanos - System.nanoTime());
    }
  }

  private static void traceEvent(TaskAttemptContext context, String event) throws IOException {
    String host = System.getenv("NM_HOST");
    String line = System.currentTimeMillis() + " " + event + " " + context.getTaskAttemptID() + " " + host + "\n";
    Files.writeString(Paths.get(context.getConfiguration().get("lab.trace_file")), line, APPEND);
  }

  public static final class PacedMapper extends Mapper<LongWritable, BytesWritable, LongWritable, BytesWritable> {
    private RateLimiter limiter;

    @Override
    protected void setup(Context context) throws IOException {
      Configuration configuration = context.getConfiguration();
      limiter = new RateLimiter(configuration.getDouble("lab.map_s", 0), Shape.readFrom(configuration).recordsPerMap());
      traceEvent(context, "map_start");
    }

    @Override
    protected void map(LongWritable offset, BytesWritable record, Context context)
        throws IOException, InterruptedException {
      limiter.waitForStep();
      long recordId = ByteBuffer.wrap(record.getBytes()).getInt();
      int reduceCount = context.getNumReduceTasks();
      for (int partition = 0; partition < reduceCount; partition++) {
        context.write(new LongWritable(recordId * reduceCount + partition), record);
      }
    }
  }

  public static final class PacedReducer extends Reducer<LongWritable, BytesWritable, NullWritable, BytesWritable> {
    private Shape shape;
    private RateLimiter limiter;

    @Override
    protected void setup(Context context) throws IOException {
      shape = Shape.readFrom(context.getConfiguration());
      limiter = new RateLimiter(context.getConfiguration().getDouble("lab.reduce_s", 0), shape.countRecords());
      traceEvent(context, "write_start");
    }

    @Override
    protected void reduce(LongWritable key, Iterable<BytesWritable> records, Context context)
        throws IOException, InterruptedException {
      for (BytesWritable record : records) {
        limiter.waitForStep();
        context.write(NullWritable.get(), new BytesWritable(record.getBytes(), shape.outputRecordBytes()));
      }
    }
  }

  public static final class RawOutputFormat extends FileOutputFormat<NullWritable, BytesWritable> {
    private static boolean isShuffleTraced;

    /**
     * A task calls this before it reads any input. All hosts share the machine's cores, so the start of each task's
     * JVM is padded to {@code lab.launch_s}, which makes it independent of how many others start with it.
     */
    @Override
    public synchronized OutputCommitter getOutputCommitter(TaskAttemptContext context) throws IOException {
      if (System.getProperty("sun.java.command").contains("YarnChild")) {
        long launchMillis = (long) (context.getConfiguration().getDouble("lab.launch_s", 0) * 1000);
        long remainingMillis;
        while ((remainingMillis = launchMillis - ManagementFactory.getRuntimeMXBean().getUptime()) > 0) {
          LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(remainingMillis));
        }
        if (context.getTaskAttemptID().getTaskType() == TaskType.REDUCE && !isShuffleTraced) {
          isShuffleTraced = true;
          traceEvent(context, "shuffle_start");
        }
      }
      return super.getOutputCommitter(context);
    }

    @Override
    public RecordWriter<NullWritable, BytesWritable> getRecordWriter(TaskAttemptContext context) throws IOException {
      Path file = getDefaultWorkFile(context, "");
      FSDataOutputStream stream = file.getFileSystem(context.getConfiguration()).create(file, false);
      return new RecordWriter<>() {
        @Override
        public void write(NullWritable key, BytesWritable record) throws IOException {
          stream.write(record.getBytes(), 0, record.getLength());
        }

        @Override
        public void close(TaskAttemptContext closingContext) throws IOException {
          stream.close();
          traceEvent(closingContext, "write_end");
        }
      };
    }
  }
}
