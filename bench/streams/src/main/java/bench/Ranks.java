package bench;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The second phase of a hopping top-N. One task takes the partial counts of each pane, keeps an app's panes in one
 * value, and writes a rank again when it changes. Counts only grow, so the leaders are all that it has to compare with.
 * Old panes are never deleted.
 */
final class Ranks extends ContextualProcessor<String, Long, String, String> {
  private static final String PANES = "panes", LEADERS = "leaders";
  private static final Comparator<Leader> ORDER = Comparator.comparingLong(Leader::calls).reversed().thenComparing(Leader::app);

  private record Leader(String app, long calls) {}

  private final Output output;
  private final Map<Long, List<Leader>> decoded = new HashMap<>();
  private KeyValueStore<String, byte[]> panes; // pairs of a pane and its count
  private KeyValueStore<Long, String> leaders; // by window

  private Ranks(Output output) {
    this.output = output;
  }

  static void build(
      StreamsBuilder builder, KStream<String, Totals> partials, Output output, Function<String, KeyValueBytesStoreSupplier> stores) {
    builder.addStateStore(Stores.keyValueStoreBuilder(stores.apply(PANES), Serdes.String(), Serdes.ByteArray()).withCachingEnabled());
    builder.addStateStore(Stores.keyValueStoreBuilder(stores.apply(LEADERS), Serdes.Long(), Serdes.String()).withCachingEnabled());
    partials
        .mapValues(Totals::calls)
        .repartition(Repartitioned.with(Serdes.String(), Serdes.Long()).withNumberOfPartitions(1))
        .process(() -> new Ranks(output), PANES, LEADERS)
        .to(output.topic(), Produced.with(Serdes.String(), Serdes.String()));
  }

  @Override
  public void init(ProcessorContext<String, String> context) {
    super.init(context);
    panes = context.getStateStore(PANES);
    leaders = context.getStateStore(LEADERS);
  }

  @Override
  public void process(Record<String, Long> partial) {
    long pane = Long.parseLong(partial.key(), 0, Partials.REPORT_AT, 10), span = output.window() / output.every();
    String app = partial.key().substring(Partials.REPORT_AT + 2);
    ByteBuffer counts = add(panes.get(app), pane, partial.value());
    panes.put(app, counts.array());
    for (long window = pane - span + 1; window <= pane; window++) {
      long calls = 0;
      for (int at = 0; at < counts.limit(); at += 16) {
        if (counts.getLong(at) >= window && counts.getLong(at) < window + span) {
          calls += counts.getLong(at + 8);
        }
      }
      offer(window, new Leader(app, calls), partial.timestamp());
    }
  }

  private static ByteBuffer add(byte[] stored, long pane, long calls) {
    ByteBuffer counts = ByteBuffer.wrap(stored == null ? new byte[0] : stored.clone());
    for (int at = 0; at < counts.limit(); at += 16) {
      if (counts.getLong(at) == pane) {
        return counts.putLong(at + 8, counts.getLong(at + 8) + calls);
      }
    }
    int end = counts.limit();
    return ByteBuffer.wrap(Arrays.copyOf(counts.array(), end + 16)).putLong(end, pane).putLong(end + 8, calls);
  }

  private void offer(long window, Leader candidate, long timestamp) {
    List<Leader> before = decoded.computeIfAbsent(window, this::load);
    if (before.size() == output.top() && ORDER.compare(candidate, before.get(output.top() - 1)) > 0) {
      return;
    }
    List<Leader> after = new ArrayList<>(before);
    after.removeIf(leader -> leader.app.equals(candidate.app));
    after.add(candidate);
    after.sort(ORDER);
    if (after.size() > output.top()) {
      after.remove(output.top());
    }
    StringBuilder stored = new StringBuilder();
    for (int i = 0; i < after.size(); i++) {
      Leader leader = after.get(i);
      stored.append(leader.calls).append(Partials.SEPARATOR).append(leader.app).append('\n');
      if (i >= before.size() || !leader.equals(before.get(i))) {
        StringBuilder json = Output.quote(output.name(output.windowRow(window), 0), leader.app);
        json.append(",\"calls\":").append(leader.calls).append(",\"rank\":").append(i + 1).append('}');
        context().forward(new Record<>(window + " " + i, json.toString(), timestamp));
      }
    }
    decoded.put(window, after);
    leaders.put(window, stored.toString());
  }

  private List<Leader> load(long window) {
    String stored = leaders.get(window);
    return stored == null
        ? List.of()
        : stored.lines().map(line -> line.split(String.valueOf(Partials.SEPARATOR)))
            .map(cells -> new Leader(cells[1], Long.parseLong(cells[0]))).toList();
  }
}
