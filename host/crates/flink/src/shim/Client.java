package cofferdam.flink;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.client.program.ClusterClient;
import org.apache.flink.client.program.MiniClusterClient;
import org.apache.flink.client.program.rest.RestClusterClient;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.GlobalConfiguration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.client.JobStatusMessage;
import org.apache.flink.runtime.jobmaster.JobResult;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.ExceptionUtils;

/**
 * The command's hand on a cluster. It answers each line of JSON on its stdin with one on its
 * stdout, and ends when its stdin does. With {@code --master local}, the cluster is in this process
 * too.
 */
public final class Client {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final ClassLoader CLASSES = Client.class.getClassLoader();
  private static final String LOOPBACK = "127.0.0.1";

  private Configuration configuration;
  private MiniCluster localCluster;
  private ClusterClient<?> cluster;
  private JobID job;

  /** Gives the savepoint's path, once the job has been asked to stop. */
  private CompletableFuture<String> stopping;

  private Client() {}

  /** Takes no arguments, since other users can see those. */
  public static void main(String[] arguments) throws Exception {
    PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    var client = new Client();
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = requests.readLine(); line != null; line = requests.readLine()) {
      Map<String, Object> answer = new HashMap<>();
      try {
        answer.put("done", client.answer(JSON.readTree(line)));
      } catch (Exception error) {
        error.printStackTrace();
        answer.put("trouble", describe(error));
      }
      answers.println(JSON.writeValueAsString(answer));
    }
    if (client.localCluster != null) {
      client.localCluster.close();
    }
    System.exit(0);
  }

  private Object answer(JsonNode request) throws Exception {
    return switch (request.path("request").asText()) {
      case "open" -> open(request);
      case "is_running" -> isRunning(JobID.fromHexString(request.get("id").asText()));
      case "submit" -> submit(JSON.treeToValue(request.get("plan"), Plan.class));
      case "stop" -> stop(request.get("drains").asBoolean(), request.get("folder").asText());
      case "cancel" -> cancel();
      case "poll" -> poll();
      default -> throw new IllegalArgumentException("there is no such request");
    };
  }

  private Map<String, Object> open(JsonNode request) throws Exception {
    JsonNode folder = request.get("configuration_folder");
    configuration =
        folder.isNull()
            ? new Configuration()
            : GlobalConfiguration.loadConfiguration(folder.asText());
    for (var setting : request.get("configuration").properties()) {
      configuration.setString(setting.getKey(), setting.getValue().asText());
    }
    JsonNode localSlots = request.get("local_slots");
    if (localSlots.isNull()) {
      var remote = new RestClusterClient<>(configuration, "cofferdam");
      cluster = remote;
      int slots = remote.getClusterOverview().get().getNumSlotsAvailable();
      return Map.of("free_slots", slots, "page", remote.getWebInterfaceURL());
    }
    localCluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(configuration)
                .setNumSlotsPerTaskManager(localSlots.asInt())
                .setCommonBindAddress(LOOPBACK)
                .build());
    localCluster.start();
    cluster = new MiniClusterClient(configuration, localCluster);
    return Map.of(
        "free_slots", localSlots.asInt(), "page", localCluster.getRestAddress().get().toString());
  }

  private boolean isRunning(JobID id) throws Exception {
    for (JobStatusMessage known : cluster.listJobs().get()) {
      if (known.getJobId().equals(id)) {
        return !known.getJobState().isGloballyTerminalState();
      }
    }
    return false;
  }

  private Object submit(Plan plan) throws Exception {
    job = cluster.submitJob(JobGraphs.of(plan, configuration)).get();
    stopping = null;
    return null;
  }

  /** Flink refuses while some task is not running, so the command asks until the job has ended. */
  private Object stop(boolean drains, String folder) {
    if (stopping == null || stopping.isCompletedExceptionally()) {
      stopping = cluster.stopWithSavepoint(job, drains, folder, SavepointFormatType.CANONICAL);
    }
    return null;
  }

  private Object cancel() throws Exception {
    cluster.cancel(job).get();
    cluster.requestJobResult(job).get();
    return null;
  }

  private Map<String, Object> poll() throws Exception {
    JobStatus status = cluster.getJobStatus(job).get();
    Map<String, Object> answer = new HashMap<>(Map.of("status", status.name()));
    if (stopping != null && stopping.isCompletedExceptionally()) {
      answer.put("stop_trouble", stopping.handle((path, error) -> describe(error)).get());
    }
    if (!status.isGloballyTerminalState()) {
      return answer;
    }
    JobResult result = cluster.requestJobResult(job).get();
    if (result.getSerializedThrowable().isPresent()) {
      Throwable error = result.getSerializedThrowable().get().deserializeError(CLASSES);
      var failure = ExceptionUtils.findSerializedThrowable(error, WorkerFailure.class, CLASSES);
      answer.put("cause", describe(error));
      failure.ifPresent(known -> answer.put("account", known.account));
    } else if (status == JobStatus.FINISHED) {
      List<byte[]> results =
          result.toJobExecutionResult(CLASSES).getAccumulatorResult(Stage.RESULTS);
      answer.put(
          "results", results == null ? List.of() : results.stream().map(Frames::text).toList());
    }
    return answer;
  }

  /** The innermost cause. A REST error has the server's whole trace for its message. */
  private static String describe(Throwable error) {
    Throwable cause = error;
    while (cause.getCause() != null) {
      cause = cause.getCause();
    }
    String text = cause.getMessage() == null ? cause.toString() : cause.getMessage();
    int last = text.lastIndexOf("Caused by: ");
    return text.substring(Math.max(last, 0))
        .lines()
        .findFirst()
        .orElse("")
        .replace("Caused by: ", "");
  }
}
