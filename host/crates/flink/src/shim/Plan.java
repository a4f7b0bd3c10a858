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
   * @param subtasks how many it asks for. Flink's adaptive scheduler may give it another number
   * @param command the name of its workers' program, and their arguments
   * @param task their second frame
   */
  record Vertex(
      int stage,
      String id,
      String name,
      List<Integer> inputs,
      int subtasks,
      List<String> command,
      String task)
      implements Serializable {}
}
