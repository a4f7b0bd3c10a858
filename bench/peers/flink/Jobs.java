import java.net.URI;
import java.time.Duration;
import java.util.function.Consumer;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Runs a job on Flink's DataStream API, in this process. usage: NAME BATCH|STREAMING THREADS OUT_DIR FILE... */
public final class Jobs {
  private final String out;
  final DataStream<String> lines;

  private Jobs(String out, DataStream<String> lines) {
    this.out = out;
    this.lines = lines;
  }

  void write(DataStream<String> rows, String name) {
    rows.sinkTo(FileSink.forRowFormat(new Path(out, name), new SimpleStringEncoder<String>()).build());
  }

  /** Files are read in no set order, so time stands still until the input ends. */
  static <T> DataStream<T> timed(DataStream<T> rows, SerializableTimestampAssigner<T> millis) {
    return rows.assignTimestampsAndWatermarks(WatermarkStrategy.<T>noWatermarks().withTimestampAssigner(millis));
  }

  /** Flink merges sessions that only touch, and Beam does not. */
  static Duration sessionGap(long millis) {
    return Duration.ofMillis(millis - 1);
  }

  /** It is in this process, unless the properties `cluster`, `jars` and `checkpoints` are set. */
  static StreamExecutionEnvironment environment(int threads) {
    var config = new Configuration();
    config.setString("taskmanager.memory.managed.size", "1g");
    config.setString("rest.bind-address", "127.0.0.1");
    config.setString("pipeline.object-reuse", "true");
    // A type that Flink has no serializer for is an error, where it would be slow.
    config.setString("pipeline.generic-types", "false");
    if (System.getProperty("cluster") == null) {
      return StreamExecutionEnvironment.createLocalEnvironment(threads, config);
    }
    var cluster = URI.create(System.getProperty("cluster"));
    config.setString("parallelism.default", String.valueOf(threads));
    config.setString("execution.checkpointing.dir", System.getProperty("checkpoints"));
    return StreamExecutionEnvironment.createRemoteEnvironment(
        cluster.getHost(), cluster.getPort(), config, System.getProperty("jars").split(","));
  }

  public static void main(String[] args) throws Exception {
    Consumer<Jobs> job = switch (args[0]) {
      case "clicks" -> Clicks::build;
      case "q1" -> Nexmark::q1;
      case "q5" -> Nexmark::q5;
      case "q11" -> Nexmark::q11;
      default -> throw new IllegalArgumentException("there is no job " + args[0]);
    };
    var env = environment(Integer.parseInt(args[2]));
    env.setRuntimeMode(RuntimeExecutionMode.valueOf(args[1]));
    if (args[1].equals("STREAMING")) {
      // The sink commits with a checkpoint, and the only one is that at the end.
      env.enableCheckpointing(Duration.ofHours(1).toMillis());
    }
    Path[] files = java.util.Arrays.stream(args).skip(4).map(Path::new).toArray(Path[]::new);
    var source = FileSource.forRecordStreamFormat(new TextLineInputFormat(), files).build();
    job.accept(new Jobs(args[3], env.fromSource(source, WatermarkStrategy.noWatermarks(), "read")));
    env.execute();
  }
}
