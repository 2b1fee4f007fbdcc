package bench;

import java.util.function.Function;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Counts distinct users by window and service: passes on each user's first call to a cached count. Users hardly
 * repeat within a partition, so a first phase would only add work. Old windows are never deleted.
 *
 * <p>A key is the window's number in eight digits, then the service.
 */
final class Distinct extends ContextualFixedKeyProcessor<String, String, String> {
  private static final String STORE = "seen";
  private static final int SERVICE_AT = 8;
  private static final byte[] PRESENT = {1};

  private KeyValueStore<String, byte[]> seen;

  static void build(
      StreamsBuilder builder, KStream<byte[], Call> calls, Output output, Function<String, KeyValueBytesStoreSupplier> stores) {
    builder.addStateStore(Stores.keyValueStoreBuilder(stores.apply(STORE), Serdes.String(), Serdes.ByteArray()));
    calls
        .map((key, call) -> KeyValue.pair(call.ts / output.window() + call.texts[Call.SERVICE], call.texts[Call.USER]))
        .repartition(Repartitioned.with(Serdes.String(), Serdes.String()))
        .processValues(Distinct::new, STORE)
        .groupByKey(Grouped.with(Serdes.String(), Serdes.String()))
        .count(Materialized.as(stores.apply("counts")))
        .toStream()
        .mapValues(
            (key, users) -> {
              StringBuilder json = output.windowRow(Long.parseLong(key, 0, SERVICE_AT, 10));
              return Output.quote(output.name(json, 0), key.substring(SERVICE_AT)) + ",\"users\":" + users + '}';
            })
        .to(output.topic(), Produced.with(Serdes.String(), Serdes.String()));
  }

  @Override
  public void init(FixedKeyProcessorContext<String, String> context) {
    super.init(context);
    seen = context.getStateStore(STORE);
  }

  @Override
  public void process(FixedKeyRecord<String, String> record) {
    if (seen.putIfAbsent(record.key() + Partials.SEPARATOR + record.value(), PRESENT) == null) {
      context().forward(record);
    }
  }
}
