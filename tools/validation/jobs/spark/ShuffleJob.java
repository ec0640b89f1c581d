import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** An all-to-all shuffle of large records, whose compute is paced by sleeping. */
record ShuffleJob(
    boolean isBlocking, int mapCount, int reduceCount, int recordsPerMap, int recordBytes, long mapMillis,
    long reduceMillis) implements Serializable {

  /** Parses the components, in order and separated by spaces. */
  static ShuffleJob parseRequest(String request) {
    String[] fields = request.strip().split(" ");
    return new ShuffleJob(
        Boolean.parseBoolean(fields[0]), Integer.parseInt(fields[1]), Integer.parseInt(fields[2]),
        Integer.parseInt(fields[3]), Integer.parseInt(fields[4]), Long.parseLong(fields[5]), Long.parseLong(fields[6]));
  }

  /** Sleeps once per record. Oversleep is deducted from later sleeps; time blocked on the input is not. */
  private static final class PacedIterator<T> implements Iterator<T> {
    private final Iterator<T> input;
    private final long recordNanos;
    private long remainingNanos;

    PacedIterator(Iterator<T> input, long recordNanos) {
      this.input = input;
      this.recordNanos = recordNanos;
    }

    @Override
    public boolean hasNext() {
      return input.hasNext();
    }

    @Override
    public T next() {
      T record = input.next();
      remainingNanos += recordNanos;
      long start = System.nanoTime();
      LockSupport.parkNanos(remainingNanos);
      // A suspension of the process is not compute.
      remainingNanos = Math.max(-recordNanos, remainingNanos - (System.nanoTime() - start));
      return record;
    }
  }

  private Iterator<Tuple2<Integer, byte[]>> generateRecords(int mapIndex) {
    IntStream keys = IntStream.range(mapIndex * recordsPerMap, (mapIndex + 1) * recordsPerMap);
    return new PacedIterator<>(
        keys.mapToObj(key -> new Tuple2<>(key, new byte[recordBytes])).iterator(),
        mapMillis * 1_000_000 / recordsPerMap);
  }

  private Iterator<Long> sumRecords(Iterator<Tuple2<Integer, byte[]>> input) {
    Iterator<Tuple2<Integer, byte[]>> records = input;
    if (isBlocking) {
      List<Tuple2<Integer, byte[]>> buffer = new ArrayList<>();
      input.forEachRemaining(buffer::add);
      records = buffer.iterator();
    }
    records = new PacedIterator<>(records, reduceMillis * 1_000_000 * reduceCount / mapCount / recordsPerMap);
    long checksum = 0;
    while (records.hasNext()) {
      Tuple2<Integer, byte[]> record = records.next();
      checksum += record._1() + record._2().length;
    }
    return List.of(checksum).iterator();
  }

  /** Returns one checksum per reduce task. */
  JavaRDD<Long> buildRdd(JavaSparkContext context) {
    return context
        .parallelize(new ArrayList<>(IntStream.range(0, mapCount).boxed().toList()), mapCount)
        .flatMapToPair(this::generateRecords)
        .partitionBy(new HashPartitioner(reduceCount))
        .mapPartitions(this::sumRecords);
  }

  long computeExpectedChecksum() {
    long recordCount = (long) mapCount * recordsPerMap;
    return recordCount * (recordCount - 1) / 2 + recordCount * recordBytes;
  }
}
