package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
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
 * Joins calls with replies by trace ID: whichever comes first waits in a store for the other. That is one lookup
 * where the DSL's join scans a range of time. It relies on an ID being used once, and never expires a lone row.
 *
 * <p>A row is its time and its status, which is zero for a call; then a call has its service and user.
 */
final class Pairs extends ContextualProcessor<byte[], byte[], byte[], String> {
  private static final String STORE = "waiting";
  private static final int STATUS_AT = 8, SERVICE_AT = 11;

  private final long within;
  private KeyValueStore<byte[], byte[]> waiting;

  private Pairs(long within) {
    this.within = within;
  }

  static void build(
      StreamsBuilder builder, KStream<byte[], Call> input, Output output, Function<String, KeyValueBytesStoreSupplier> stores, boolean cached) {
    var store = Stores.keyValueStoreBuilder(stores.apply(STORE), Serdes.ByteArray(), Serdes.ByteArray());
    builder.addStateStore(cached ? store.withCachingEnabled() : store);
    input
        .map((key, call) -> KeyValue.pair(call.trace.getBytes(UTF_8), encode(call)))
        .repartition(Repartitioned.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .process(() -> new Pairs(output.within()), STORE)
        .to(output.topic(), Produced.with(Serdes.ByteArray(), Serdes.String()));
  }

  private static byte[] encode(Call call) {
    if (call.status != 0) {
      return ByteBuffer.allocate(STATUS_AT + 2).putLong(call.ts).putShort((short) call.status).array();
    }
    byte[] service = call.texts[Call.SERVICE].getBytes(UTF_8), user = call.texts[Call.USER].getBytes(UTF_8);
    return ByteBuffer.allocate(SERVICE_AT + service.length + user.length)
        .putLong(call.ts).putShort((short) 0).put((byte) service.length).put(service).put(user).array();
  }

  @Override
  public void init(ProcessorContext<byte[], String> context) {
    super.init(context);
    waiting = context.getStateStore(STORE);
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    byte[] other = waiting.get(record.key());
    waiting.put(record.key(), other == null ? record.value() : null);
    if (other == null) {
      return;
    }
    ByteBuffer first = ByteBuffer.wrap(other), second = ByteBuffer.wrap(record.value());
    if (Math.abs(first.getLong(0) - second.getLong(0)) > within) {
      return;
    }
    byte[] call = first.getShort(STATUS_AT) == 0 ? other : record.value();
    int userAt = SERVICE_AT + call[SERVICE_AT - 1];
    StringBuilder json = new StringBuilder(96).append("{\"service\":");
    Output.quote(json, new String(call, SERVICE_AT, userAt - SERVICE_AT, UTF_8)).append(",\"user\":");
    Output.quote(json, new String(call, userAt, call.length - userAt, UTF_8)).append(",\"status\":");
    json.append(first.getShort(STATUS_AT) + second.getShort(STATUS_AT)).append('}');
    context().forward(new Record<>(null, json.toString(), record.timestamp()));
  }
}
