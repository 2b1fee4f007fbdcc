package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import org.apache.kafka.common.serialization.Deserializer;

/** An input record: a call, or a reply if it has a status. Only the texts that the job uses are decoded. */
final class Call {
  static final List<String> FIELDS =
      List.of("ts", "service", "kind", "app", "user", "region", "version", "bytes", "error", "ms", "trace", "status");
  static final int TS = 0, SERVICE = 1, KIND = 2, APP = 3, USER = 4, REGION = 5, VERSION = 6;
  static final int BYTES = 7, ERROR = 8, MS = 9, TRACE = 10;

  final String[] texts = new String[VERSION + 1];
  String trace;
  long ts, bytes, error, ms, status;

  static boolean isText(int field) {
    return field >= SERVICE && field <= VERSION;
  }

  void append(StringBuilder to, int field) {
    switch (field) {
      case TS -> to.append(ts);
      case BYTES -> to.append(bytes);
      case ERROR -> to.append(error);
      case MS -> to.append(ms);
      default -> to.append(texts[field]);
    }
  }

  /** Reads tokens, which spares Jackson's tree and its data binding. */
  static Deserializer<Call> json(boolean[] used) {
    JsonFactory factory = new JsonFactory();
    return (topic, value) -> {
      Call call = new Call();
      try (JsonParser in = factory.createParser(value)) {
        in.nextToken();
        for (String name; (name = in.nextFieldName()) != null; ) {
          in.nextToken();
          switch (name) {
            case "ts" -> call.ts = in.getLongValue();
            case "service" -> call.readText(in, SERVICE, used);
            case "kind" -> call.readText(in, KIND, used);
            case "app" -> call.readText(in, APP, used);
            case "user" -> call.readText(in, USER, used);
            case "region" -> call.readText(in, REGION, used);
            case "version" -> call.readText(in, VERSION, used);
            case "bytes" -> call.bytes = in.getLongValue();
            case "error" -> call.error = in.getLongValue();
            case "ms" -> call.ms = in.getLongValue();
            case "trace" -> call.trace = used[TRACE] ? in.getText() : null;
            case "status" -> call.status = in.getLongValue();
            default -> in.skipChildren();
          }
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return call;
    };
  }

  private void readText(JsonParser in, int field, boolean[] used) throws IOException {
    if (used[field]) {
      texts[field] = in.getText();
    }
  }

  /** Splits at commas, with no quoting and no validation: this input needs neither. */
  static Deserializer<Call> csv(boolean[] used) {
    return (topic, value) -> {
      Call call = new Call();
      for (int field = 0, at = 0; field <= MS; field++, at++) {
        int start = at;
        while (value[at] != ',') {
          at++;
        }
        switch (field) {
          case TS -> call.ts = number(value, start, at);
          case BYTES -> call.bytes = number(value, start, at);
          case ERROR -> call.error = number(value, start, at);
          case MS -> call.ms = number(value, start, at);
          default -> call.texts[field] = used[field] ? new String(value, start, at - start, UTF_8) : null;
        }
      }
      return call;
    };
  }

  private static long number(byte[] digits, int from, int to) {
    long value = 0;
    for (int i = from; i < to; i++) {
      value = value * 10 + digits[i] - '0';
    }
    return value;
  }
}
