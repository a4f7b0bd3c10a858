package cofferdam.flink;

import java.io.Serializable;
import java.util.List;
import java.util.Map;

/**
 * A job, as the command hands it over.
 *
 * @param files the paths of the program and of the files that travel with it
 * @param opening each worker's first frame. It has the pipeline's secrets, so it is never a part of
 *     Flink's configuration, which Flink shows and logs
 */
record Plan(
    String id,
    String name,
    String jar,
    List<String> files,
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

  /** What one subtask's worker is started with, and its second frame. */
  record Task(List<String> arguments, String frame) implements Serializable {}
}
