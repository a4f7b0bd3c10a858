package cofferdam.flink;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * A job, as the command hands it over.
 *
 * @param opening each worker's first frame. It has the pipeline's secrets, so it is never a part of
 *     Flink's configuration, which Flink shows and logs
 */
record Plan(
    String id,
    String name,
    String jar,
    Shipment shipment,
    String opening,
    Map<String, String> configuration,
    List<Vertex> vertices) {

  /**
   * One stage.
   *
   * @param inputs the numbers of the stages that send to it
   */
  record Vertex(int stage, String id, String name, List<Integer> inputs, List<Task> tasks)
      implements Serializable {}

  /** One subtask's worker: its program's name and arguments, and its second frame. */
  record Task(List<String> command, String frame) implements Serializable {}
}
