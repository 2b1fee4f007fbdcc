package bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;
import org.apache.flink.metrics.reporter.Scheduled;

/** Keeps the number of records that the sources have given in a file. The group's offsets move only with a checkpoint. */
public final class Progress implements MetricReporterFactory, MetricReporter, Scheduled {
  private final List<Counter> sources = new CopyOnWriteArrayList<>();
  private Path file;

  @Override
  public MetricReporter createMetricReporter(Properties settings) {
    return this;
  }

  @Override
  public void open(MetricConfig settings) {
    file = Path.of(settings.getProperty("file"));
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    if (name.equals("numRecordsIn") && group.getAllVariables().getOrDefault("<operator_name>", "").startsWith("Source")) {
      sources.add((Counter) metric);
    }
  }

  @Override
  public void report() {
    try {
      Path next = Files.writeString(Path.of(file + ".next"), Long.toString(sources.stream().mapToLong(Counter::getCount).sum()));
      Files.move(next, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}

  @Override
  public void close() {}
}
