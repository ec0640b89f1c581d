import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * A spout that reads the lab's broker as the Kafka spout reads Kafka, and a paced bolt that reports each record to it.
 *
 * <p>Arguments: the broker's port, the task count, the commit period in ms and the bolt's time per record in ms.
 */
public final class LagTopology {
  private LagTopology() {}

  public static void main(String[] arguments) throws Exception {
    int port = Integer.parseInt(arguments[0]);
    int taskCount = Integer.parseInt(arguments[1]);
    var spout = new PartitionSpout(port, taskCount, Duration.ofMillis(Long.parseLong(arguments[2])));
    var bolt = new PacedBolt(port, Duration.ofMillis(Long.parseLong(arguments[3])));
    var builder = new TopologyBuilder();
    builder.setSpout("source", spout, taskCount);
    builder.setBolt("sink", bolt, taskCount).fieldsGrouping("source", new Fields("key"));
    StormSubmitter.submitTopology("lag", Map.of(), builder.createTopology());
  }

  /** The values of `Verb` in the driver. */
  enum Verb { OPEN, FETCH, COMMIT, WRITE }

  record Response(long offset, long endOffset, byte[] payload) {}

  static final class BrokerConnection {
    private final Socket socket;
    private final DataInputStream input;

    BrokerConnection(int port) {
      try {
        socket = new Socket("master", port);
        socket.setTcpNoDelay(true);
        input = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    void sendRequest(Verb verb, int partition, long offset) {
      try {
        socket.getOutputStream().write(ByteBuffer.allocate(16).putInt(verb.ordinal()).putInt(partition).putLong(offset).array());
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    /** Returns null if no response has begun to arrive, unless `isBlocking`. */
    Response readResponse(boolean isBlocking) {
      try {
        if (!isBlocking && input.available() == 0) {
          return null;
        }
        var response = new Response(input.readLong(), input.readLong(), new byte[input.readInt()]);
        input.readFully(response.payload());
        return response;
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  /** Fetches failed offsets again before new ones, and periodically commits its lowest unacknowledged offset. */
  static final class PartitionSpout extends BaseRichSpout {
    private static final long serialVersionUID = 1;
    private static final int MAX_OPEN_REQUESTS = 8;

    private final int port;
    private final int keyCount;
    private final Duration commitPeriod;
    private final TreeSet<Long> unacknowledged = new TreeSet<>();
    private final TreeSet<Long> failed = new TreeSet<>();
    private transient BrokerConnection broker;
    private transient SpoutOutputCollector collector;
    private int partition;
    private int openRequestCount;
    private long nextOffset;
    private long endOffset;
    private long lastCommitNanos;

    PartitionSpout(int port, int keyCount, Duration commitPeriod) {
      this.port = port;
      this.keyCount = keyCount;
      this.commitPeriod = commitPeriod;
    }

    @Override
    public void open(Map<String, Object> configuration, TopologyContext context, SpoutOutputCollector output) {
      collector = output;
      partition = context.getThisTaskIndex();
      broker = new BrokerConnection(port);
      broker.sendRequest(Verb.OPEN, partition, 0);
      nextOffset = broker.readResponse(true).offset();
      lastCommitNanos = System.nanoTime();
    }

    @Override
    public void nextTuple() {
      if (System.nanoTime() - lastCommitNanos >= commitPeriod.toNanos()) {
        lastCommitNanos = System.nanoTime();
        broker.sendRequest(Verb.COMMIT, partition, unacknowledged.isEmpty() ? nextOffset : unacknowledged.first());
      }
      if (broker.readResponse(false) instanceof Response response) {
        handleResponse(response);
      }
      // A request for an offset at the end of the partition is a long poll, so it must be the only one.
      while (openRequestCount < MAX_OPEN_REQUESTS && (!failed.isEmpty() || nextOffset < endOffset || openRequestCount == 0)) {
        long offset = failed.isEmpty() ? nextOffset++ : failed.removeFirst();
        unacknowledged.add(offset);
        broker.sendRequest(Verb.FETCH, partition, offset);
        openRequestCount++;
      }
    }

    private void handleResponse(Response response) {
      openRequestCount--;
      endOffset = response.endOffset();
      if (response.payload().length == 0) {
        nextOffset = response.offset();
        unacknowledged.remove(nextOffset);
        return;
      }
      int key = (int) ((response.offset() + partition) % keyCount);
      collector.emit(new Values(key, partition, response.offset(), response.payload()), response.offset());
    }

    @Override
    public void ack(Object offset) {
      unacknowledged.remove((Long) offset);
    }

    @Override
    public void fail(Object offset) {
      failed.add((Long) offset);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("key", "partition", "offset", "payload"));
    }
  }

  static final class PacedBolt extends BaseBasicBolt {
    private static final long serialVersionUID = 1;

    private final int port;
    private final Duration recordTime;
    private transient BrokerConnection broker;
    private long deadlineNanos;

    PacedBolt(int port, Duration recordTime) {
      this.port = port;
      this.recordTime = recordTime;
    }

    @Override
    public void prepare(Map<String, Object> configuration, TopologyContext context) {
      broker = new BrokerConnection(port);
      deadlineNanos = System.nanoTime();
    }

    @Override
    public void execute(Tuple tuple, BasicOutputCollector collector) {
      // A late wake-up shortens the next sleep, so that a busy bolt keeps its rate.
      deadlineNanos = Math.max(deadlineNanos, System.nanoTime() - recordTime.toNanos()) + recordTime.toNanos();
      LockSupport.parkNanos(deadlineNanos - System.nanoTime());
      broker.sendRequest(Verb.WRITE, tuple.getIntegerByField("partition"), tuple.getLongByField("offset"));
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
  }
}
