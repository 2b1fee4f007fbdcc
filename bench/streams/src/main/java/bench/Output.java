package bench;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.time.Instant;
import java.util.Arrays;
import java.util.function.Predicate;

/** A report or a stream, from the argument TOPIC;WHERE;FIELDS;WINDOW_MS;COLUMNS;EVERY_MS;TOP;WITHIN_MS. */
record Output(
    String topic, String where, Predicate<Call> keeps, int[] by, long window, String[] columns,
    long every, int top, long within) {
  static Output parse(String argument) {
    String[] parts = argument.split(";", -1);
    int[] by = Arrays.stream(parts[2].split(",")).mapToInt(Call.FIELDS::indexOf).toArray();
    String[] columns = parts[4].isEmpty() ? new String[0] : parts[4].split(",");
    return new Output(
        parts[0], parts[1], filter(parts[1]), by, Long.parseLong(parts[3]), columns,
        Long.parseLong(parts[5]), Integer.parseInt(parts[6]), Long.parseLong(parts[7]));
  }

  private static Predicate<Call> filter(String where) {
    return switch (where) {
      case "" -> call -> true;
      case "error <> 0" -> call -> call.error != 0;
      case "ms > 50" -> call -> call.ms > 50;
      case "kind = 'write'" -> call -> call.texts[Call.KIND].equals("write");
      case "kind = 'write' and bytes < 4100" -> call -> call.bytes < 4100 && call.texts[Call.KIND].equals("write");
      default -> throw new IllegalArgumentException("unknown filter " + where);
    };
  }

  /** The length of the slices of time that are aggregated first. */
  long pane() {
    return every > 0 ? every : window;
  }

  /** Starts a row with the bounds of the window that begins with a pane. */
  StringBuilder windowRow(long pane) {
    StringBuilder json = new StringBuilder(256);
    json.append("{\"window_start\":\"").append(Instant.ofEpochMilli(pane * pane()));
    return json.append("\",\"window_end\":\"").append(Instant.ofEpochMilli(pane * pane() + window)).append('"');
  }

  static StringBuilder quote(StringBuilder json, String text) {
    JsonStringEncoder.getInstance().quoteAsString(text, json.append('"'));
    return json.append('"');
  }

  /** Appends the name of the i-th field in by, as a JSON key. */
  StringBuilder name(StringBuilder json, int i) {
    return json.append(json.length() > 1 ? ",\"" : "\"").append(Call.FIELDS.get(by[i])).append("\":");
  }
}
