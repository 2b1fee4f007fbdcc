package bench;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.Stores;

/** Runs a workload on Kafka Streams: Main PROPERTY=VALUE... with "output=..." once for each output. */
public final class Main {
  private static final Serde<String> TEXT = Serdes.String();

  private final Properties settings = new Properties();
  private final StreamsBuilder builder = new StreamsBuilder();
  private final Output[] outputs;

  public static void main(String[] arguments) {
    new Main(arguments).start();
  }

  private Main(String[] arguments) {
    for (String argument : arguments) {
      String[] setting = argument.split("=", 2);
      settings.put(setting[0], setting[1]);
    }
    outputs =
        Arrays.stream(arguments)
            .filter(argument -> argument.startsWith("output="))
            .map(argument -> Output.parse(argument.substring("output=".length())))
            .toArray(Output[]::new);
  }

  private void start() {
    Consumed<byte[], Call> consumed = Consumed.with(Serdes.ByteArray(), inputSerde());
    if (outputs[0].within() > 0) {
      // A task then takes its two partitions in order of event time, which keeps few rows waiting.
      consumed = consumed.withTimestampExtractor((record, previous) -> ((Call) record.value()).ts);
    }
    KStream<byte[], Call> calls = builder.stream(List.of(settings.getProperty("input").split(",")), consumed);
    if (outputs[0].within() > 0) {
      Pairs.build(builder, calls, outputs[0], this::store, Boolean.parseBoolean(settings.getProperty("cached")));
    } else if (outputs[0].top() > 0) {
      Ranks.build(builder, partials(calls), outputs[0], this::store);
    } else if (List.of(outputs[0].columns()).contains("users")) {
      Distinct.build(builder, calls, outputs[0], this::store);
    } else if (outputs[0].window() > 0) {
      reports(calls);
    } else if (outputs[0].columns().length > 0) {
      userTotals(calls, outputs[0]);
    } else {
      project(calls, outputs[0]);
    }
    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    streams.setUncaughtExceptionHandler(
        failure -> {
          failure.printStackTrace();
          Runtime.getRuntime().halt(1);
          return null;
        });
    streams.start();
  }

  private Serde<Call> inputSerde() {
    boolean[] used = new boolean[Call.FIELDS.size()];
    for (Output output : outputs) {
      used[Call.TRACE] |= output.within() > 0;
      used[Call.USER] |= List.of(output.columns()).contains("users");
      used[Call.KIND] |= output.where().contains("kind");
      Arrays.stream(output.by()).forEach(field -> used[field] = true);
    }
    Deserializer<Call> reader = settings.get("format").equals("csv") ? Call.csv(used) : Call.json(used);
    return Serdes.serdeFrom(
        (topic, call) -> {
          throw new UnsupportedOperationException("calls are only read");
        },
        reader);
  }

  private KeyValueBytesStoreSupplier store(String name) {
    return settings.get("store").equals("rocksdb")
        ? Stores.persistentKeyValueStore(name)
        : Stores.inMemoryKeyValueStore(name);
  }

  private KStream<String, Totals> partials(KStream<byte[], Call> calls) {
    builder.addStateStore(Stores.keyValueStoreBuilder(store(Partials.STORE), TEXT, Totals.SERDE).withCachingEnabled());
    return calls.process(() -> new Partials(outputs, Boolean.parseBoolean(settings.getProperty("updates"))), Partials.STORE);
  }

  /**
   * Writes a row again as each partition's share arrives. Suppressing that is not safe on a backlog, where one
   * partition's stream time runs ahead of the others by more than any grace.
   */
  private void reports(KStream<byte[], Call> calls) {
    partials(calls)
        .groupByKey(Grouped.with(TEXT, Totals.SERDE))
        .reduce(Totals::plus, Materialized.as(store("reports")))
        .toStream()
        .mapValues(this::reportRow)
        .to((key, row, context) -> reportOf(key).topic(), Produced.with(TEXT, TEXT));
  }

  private Output reportOf(String key) {
    return outputs[key.charAt(Partials.REPORT_AT) - 'A'];
  }

  private String reportRow(String key, Totals totals) {
    Output report = reportOf(key);
    StringBuilder json = report.windowRow(Long.parseLong(key, 0, Partials.REPORT_AT, 10));
    String[] values = key.split(String.valueOf(Partials.SEPARATOR));
    for (int i = 0; i < report.by().length; i++) {
      if (Call.isText(report.by()[i])) {
        Output.quote(report.name(json, i), values[i + 1]);
      } else {
        report.name(json, i).append(values[i + 1]);
      }
    }
    for (String column : report.columns()) {
      totals.append(json.append(",\"").append(column).append("\":"), column);
    }
    return json.append('}').toString();
  }

  private record Usage(long calls, long bytes) {}

  /** Repartitions the user and one number. Keys hardly repeat, so a first phase would only add work. */
  private void userTotals(KStream<byte[], Call> calls, Output output) {
    Serde<Usage> usage =
        Serdes.serdeFrom(
            (topic, u) -> u == null ? null : ByteBuffer.allocate(16).putLong(u.calls).putLong(u.bytes).array(),
            (topic, b) -> b == null ? null : new Usage(ByteBuffer.wrap(b).getLong(), ByteBuffer.wrap(b).getLong(8)));
    calls
        .map((key, call) -> KeyValue.pair(call.texts[Call.USER], call.bytes))
        .groupByKey(Grouped.with(TEXT, Serdes.Long()))
        .aggregate(
            () -> new Usage(0, 0),
            (user, bytes, u) -> new Usage(u.calls + 1, u.bytes + bytes),
            Materialized.<String, Usage>as(store("users")).withKeySerde(TEXT).withValueSerde(usage).withCachingDisabled())
        .toStream()
        .mapValues(
            (user, u) ->
                Output.quote(new StringBuilder(64).append("{\"user\":"), user)
                    .append(",\"calls\":").append(u.calls)
                    .append(",\"bytes\":").append(u.bytes)
                    .append('}').toString())
        .to(output.topic(), Produced.with(TEXT, TEXT));
  }

  private void project(KStream<byte[], Call> calls, Output output) {
    calls
        .filter((key, call) -> output.keeps().test(call))
        .mapValues(
            call -> {
              StringBuilder json = new StringBuilder(128).append('{');
              for (int i = 0; i < output.by().length; i++) {
                int field = output.by()[i];
                if (Call.isText(field)) {
                  Output.quote(output.name(json, i), call.texts[field]);
                } else {
                  call.append(output.name(json, i), field);
                }
              }
              return json.append('}').toString();
            })
        .to(output.topic(), Produced.with(Serdes.ByteArray(), TEXT));
  }
}
