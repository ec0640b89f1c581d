import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.runtime.metrics.TimerGauge;
import org.apache.flink.runtime.metrics.groups.InternalOperatorMetricGroup;

/**
 * Simulates a fixed compute time per record by sleeping. That time includes Flink's own work on the record and waits for
 * the CPU, which depend on the machine's load. It excludes the time in which the task has no input.
 */
final class Pacer {
  /** A longer delay is a pause of the process, and is not compensated. */
  private static final long MAX_DELAY_NANOS = 1_000_000_000;

  private final long recordNanos;
  private final TimerGauge idleTime;
  private long previousIdleMillis;
  private long deadlineNanos = Long.MIN_VALUE;

  Pacer(long recordNanos, RuntimeContext context) {
    this.recordNanos = recordNanos;
    idleTime = ((InternalOperatorMetricGroup) context.getMetricGroup()).getTaskIOMetricGroup().getIdleTimeMsPerSecond();
  }

  void sleepForRecord() throws InterruptedException {
    long idleMillis = idleTime.getAccumulatedCount();
    long startNanos = deadlineNanos + TimeUnit.MILLISECONDS.toNanos(idleMillis - previousIdleMillis);
    long nowNanos = System.nanoTime();
    previousIdleMillis = idleMillis;
    deadlineNanos = (startNanos < nowNanos - MAX_DELAY_NANOS ? nowNanos : Math.min(startNanos, nowNanos)) + recordNanos;
    while ((nowNanos = System.nanoTime()) < deadlineNanos) {
      LockSupport.parkNanos(deadlineNanos - nowNanos);
      if (Thread.interrupted()) throw new InterruptedException();
    }
  }
}
