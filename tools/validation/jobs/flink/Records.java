import java.util.SplittableRandom;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;

/** The records of both jobs: a key, an id and a payload. */
@SuppressWarnings("serial")
final class Records {
  static final int MAX_PARALLELISM = 120;
  static final TypeInformation<Tuple3<Integer, Long, byte[]>> TYPE =
      Types.TUPLE(Types.INT, Types.LONG, Types.PRIMITIVE_ARRAY(Types.BYTE));

  private Records() {}

  static final class KeyField implements KeySelector<Tuple3<Integer, Long, byte[]>, Integer> {
    @Override public Integer getKey(Tuple3<Integer, Long, byte[]> record) { return record.f0; }
  }

  /** keyBy sends the key at index i to subtask i % parallelism, so there is no skew. */
  static int[] findBalancedKeys(int keyCount, int parallelism) {
    int[] keys = new int[keyCount];
    for (int index = 0, key = 0; index < keyCount; key++) {
      if (KeyGroupRangeAssignment.assignKeyToParallelOperator(key, MAX_PARALLELISM, parallelism) == index % parallelism) {
        keys[index++] = key;
      }
    }
    return keys;
  }

  static byte[] generateBytes(int byteCount, long seed) {
    byte[] bytes = new byte[byteCount];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }
}
