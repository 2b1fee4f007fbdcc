package bench;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * The first of two phases: aggregates all reports within one input partition, and passes on a window's partial
 * results when that partition has left the window behind. The DSL would instead repartition every record for
 * every grouping. Where updates are wanted, it passes on all that it has every second.
 *
 * <p>A key is the window's number in eight digits, the report's number as one character, and the group's values.
 */
final class Partials extends ContextualProcessor<byte[], Call, String, Totals> {
  static final String STORE = "partials";
  static final int REPORT_AT = 8;
  static final char SEPARATOR = '\t';
  private static final long LATENESS_MS = 5000;

  private final Output[] reports;
  private final long window;
  private final boolean updates;
  private final StringBuilder key = new StringBuilder();
  private KeyValueStore<String, Totals> store;
  private long oldestOpen;

  Partials(Output[] reports, boolean updates) {
    this.reports = reports;
    this.updates = updates;
    this.window = reports[0].pane();
  }

  @Override
  public void init(ProcessorContext<String, Totals> context) {
    super.init(context);
    store = context.getStateStore(STORE);
    if (updates) {
      context.schedule(Duration.ofSeconds(1), PunctuationType.WALL_CLOCK_TIME, now -> passOnBefore(null, now));
    }
  }

  @Override
  public void process(Record<byte[], Call> record) {
    Call call = record.value();
    Totals one = Totals.of(call);
    key.setLength(0);
    key.append(call.ts / window);
    for (int i = 0; i < reports.length; i++) {
      if (!reports[i].keeps().test(call)) {
        continue;
      }
      key.setLength(REPORT_AT);
      key.append((char) ('A' + i));
      for (int field : reports[i].by()) {
        call.append(key.append(SEPARATOR), field);
      }
      String group = key.toString();
      Totals before = store.get(group);
      store.put(group, before == null ? one : before.plus(one));
    }
    long open = (call.ts - LATENESS_MS) / window;
    if (open > oldestOpen) {
      oldestOpen = open;
      passOnBefore(Long.toString(oldestOpen), record.timestamp());
    }
  }

  private void passOnBefore(String end, long timestamp) {
    List<KeyValue<String, Totals>> closed = new ArrayList<>();
    try (KeyValueIterator<String, Totals> groups = store.range(null, end)) {
      groups.forEachRemaining(closed::add);
    }
    for (KeyValue<String, Totals> group : closed) {
      context().forward(new Record<>(group.key, group.value, timestamp));
      store.put(group.key, null);
    }
  }
}
