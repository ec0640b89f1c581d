import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeoutException;
import org.apache.spark.ExecutorDeadException;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerTaskEnd;

/**
 * A long-running application that runs a ShuffleJob whenever the request file, its argument, appears. In local mode it
 * exits after the first job.
 */
public final class JobServer {
  private JobServer() {}

  /** Prints the events that the lab reads. SparkContext instantiates it from spark.extraListeners. */
  public static final class EventPrinter extends SparkListener {
    @Override
    public void onExecutorAdded(SparkListenerExecutorAdded event) {
      System.out.println("EXECUTOR_ADDED " + event.executorId() + " " + event.executorInfo().executorHost());
    }

    @Override
    public void onExecutorRemoved(SparkListenerExecutorRemoved event) {
      System.out.println("EXECUTOR_REMOVED " + event.executorId() + " " + event.time() + " " + event.reason());
    }

    @Override
    public void onTaskEnd(SparkListenerTaskEnd event) {
      TaskMetrics metrics = event.taskMetrics();
      System.out.println("TASK %s %s %d %d %d %d".formatted(
          event.taskType(), event.reason().getClass().getSimpleName().replace("$", ""), event.taskInfo().launchTime(),
          event.taskInfo().finishTime(), metrics == null ? 0 : metrics.shuffleReadMetrics().fetchWaitTime(),
          metrics == null ? 0 : metrics.shuffleWriteMetrics().bytesWritten()));
    }
  }

  private static void runJob(JavaSparkContext context, ShuffleJob job) throws TimeoutException {
    JavaRDD<Long> checksums = job.buildRdd(context);
    long start = System.currentTimeMillis();
    System.out.println("JOB_STARTED " + start);
    String outcome;
    try {
      long checksum = checksums.collect().stream().mapToLong(Long::longValue).sum();
      outcome = checksum == job.computeExpectedChecksum() ? "succeeded" : "incorrect";
    } catch (Exception error) { // Scala throws the checked SparkException without declaring it
      if (!(error instanceof SparkException)) {
        throw error;
      }
      outcome = "failed";
    }
    long elapsedMillis = System.currentTimeMillis() - start;
    // A decommissioning executor would otherwise migrate these files during a later job.
    checksums.rdd().cleanShuffleDependencies(false);
    context.sc().listenerBus().waitUntilEmpty();
    System.out.println("JOB_ENDED " + outcome + " " + elapsedMillis);
  }

  public static void main(String[] arguments) throws Exception {
    Path requestFile = Path.of(arguments[0]);
    SparkConf configuration = new SparkConf().setAppName("lab").set("spark.extraListeners", EventPrinter.class.getName());
    try (JavaSparkContext context = new JavaSparkContext(configuration)) {
      System.out.println("NETWORK_TIMEOUT " + context.getConf().getTimeAsSeconds("spark.network.timeout", "120s"));
      if (context.isLocal()) {
        new ExecutorDeadException("loads the classes of Spark's error messages into the class archive");
      }
      do {
        while (!Files.exists(requestFile)) {
          Thread.sleep(250);
        }
        ShuffleJob job = ShuffleJob.parseRequest(Files.readString(requestFile));
        Files.delete(requestFile);
        runJob(context, job);
      } while (!context.isLocal());
    }
  }
}
