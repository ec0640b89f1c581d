package faultline.lab;

import static io.trino.spi.type.BigintType.BIGINT;
import static io.trino.spi.type.VarbinaryType.VARBINARY;

import io.trino.spi.Plugin;
import io.trino.spi.connector.*;
import io.trino.spi.transaction.IsolationLevel;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/** The connector `paced`. A table's name is SPLITS_PAGES_MILLISECONDS: pages per split, and sleep per page. */
public final class PacedPlugin implements Plugin, ConnectorFactory {
  private static final List<ColumnMetadata> COLUMNS =
      List.of(new ColumnMetadata("id", BIGINT), new ColumnMetadata("payload", VARBINARY));

  public enum Transaction implements ConnectorTransactionHandle { INSTANCE }

  public record Table(int splitCount, int pageCount, int pageMillis) implements ConnectorTableHandle {}

  public record Column(int index) implements ColumnHandle {}

  public record Split(int index) implements ConnectorSplit {
    @Override
    public long getRetainedSizeInBytes() {
      return Integer.BYTES;
    }
  }

  @Override
  public Iterable<ConnectorFactory> getConnectorFactories() {
    return List.of(this);
  }

  @Override
  public String getName() {
    return "paced";
  }

  @Override
  public Connector create(String catalogName, Map<String, String> config, ConnectorContext context) {
    return new PacedConnector();
  }

  private static final class PacedConnector implements Connector {
    @Override
    public ConnectorTransactionHandle beginTransaction(IsolationLevel level, boolean readOnly, boolean autoCommit) {
      return Transaction.INSTANCE;
    }

    @Override
    public ConnectorMetadata getMetadata(ConnectorSession session, ConnectorTransactionHandle transaction) {
      return new PacedMetadata();
    }

    @Override
    public ConnectorSplitManager getSplitManager() {
      return new ConnectorSplitManager() {
        @Override
        public ConnectorSplitSource getSplits(ConnectorTransactionHandle transaction, ConnectorSession session,
            ConnectorTableHandle table, Set<ColumnHandle> filterColumns, Constraint constraint) {
          return new FixedSplitSource(IntStream.range(0, ((Table) table).splitCount()).mapToObj(Split::new).toList());
        }
      };
    }

    @Override
    public ConnectorPageSourceProvider getPageSourceProvider() {
      return new ConnectorPageSourceProvider() {
        @Override
        public ConnectorPageSource createPageSource(ConnectorTransactionHandle transaction, ConnectorSession session,
            ConnectorSplit split, ConnectorTableHandle table, Optional<ConnectorTableCredentials> credentials,
            List<ColumnHandle> columns, DynamicFilter filter, MemoryContext memory) {
          int[] channels = columns.stream().mapToInt(column -> ((Column) column).index()).toArray();
          return new PacedPageSource((Table) table, (Split) split, channels);
        }
      };
    }

    @Override
    public void shutdown() {}
  }

  private static final class PacedMetadata implements ConnectorMetadata {
    @Override
    public ConnectorTableHandle getTableHandle(ConnectorSession session, SchemaTableName name,
        Optional<ConnectorTableVersion> startVersion, Optional<ConnectorTableVersion> endVersion) {
      int[] numbers = Arrays.stream(name.getTableName().split("_")).mapToInt(Integer::parseInt).toArray();
      return new Table(numbers[0], numbers[1], numbers[2]);
    }

    @Override
    public ConnectorTableMetadata getTableMetadata(ConnectorSession session, ConnectorTableHandle table) {
      return new ConnectorTableMetadata(new SchemaTableName("lab", "rows"), COLUMNS);
    }

    @Override
    public Map<String, ColumnHandle> getColumnHandles(ConnectorSession session, ConnectorTableHandle table) {
      return Map.of("id", new Column(0), "payload", new Column(1));
    }

    @Override
    public ColumnMetadata getColumnMetadata(ConnectorSession session, ConnectorTableHandle table, ColumnHandle column) {
      return COLUMNS.get(((Column) column).index());
    }
  }
}
