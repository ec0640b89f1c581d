package faultline.lab;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import io.trino.spi.Page;
import io.trino.spi.block.LongArrayBlock;
import io.trino.spi.block.VariableWidthBlock;
import io.trino.spi.connector.ConnectorPageSource;
import io.trino.spi.connector.SourcePage;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Sleeps before each page. Ids are consecutive over the table, and a payload begins with its id. */
final class PacedPageSource implements ConnectorPageSource {
  private static final int ROWS_PER_PAGE = 32;
  private static final int PAYLOAD_BYTES = 8192;
  private static final Slice RANDOM_BYTES = Slices.random(ROWS_PER_PAGE * PAYLOAD_BYTES);
  private static final int[] OFFSETS = IntStream.rangeClosed(0, ROWS_PER_PAGE).map(row -> row * PAYLOAD_BYTES).toArray();

  private final PacedPlugin.Table table;
  private final PacedPlugin.Split split;
  private final int[] channels;
  private int pageIndex;

  PacedPageSource(PacedPlugin.Table table, PacedPlugin.Split split, int[] channels) {
    this.table = table;
    this.split = split;
    this.channels = channels;
  }

  @Override
  public SourcePage getNextSourcePage() {
    try {
      Thread.sleep(table.pageMillis());
    } catch (InterruptedException error) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("interrupted in split " + split.index(), error);
    }
    long firstId = ((long) split.index() * table.pageCount() + pageIndex++) * ROWS_PER_PAGE;
    long[] ids = LongStream.range(firstId, firstId + ROWS_PER_PAGE).toArray();
    Slice payloads = RANDOM_BYTES.copy();
    for (int row = 0; row < ROWS_PER_PAGE; row++) {
      payloads.setLong(OFFSETS[row], Long.reverseBytes(ids[row]));
    }
    Page page = new Page(new LongArrayBlock(ROWS_PER_PAGE, Optional.empty(), ids),
        new VariableWidthBlock(ROWS_PER_PAGE, payloads, OFFSETS, Optional.empty()));
    return SourcePage.create(page.getColumns(channels));
  }

  @Override
  public boolean isFinished() {
    return pageIndex == table.pageCount();
  }

  @Override
  public long getCompletedBytes() {
    return 0;
  }

  @Override
  public long getReadTimeNanos() {
    return 0;
  }

  @Override
  public void close() {}
}
