package cofferdam.flink;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.streaming.api.operators.StreamingRuntimeContext;

/**
 * Notes that subtasks leave for each other at the JobManager, by address. A board's name starts
 * with the id of the job's attempt, so nothing that was posted before a restart is read after it.
 */
final class Board
    implements AggregateFunction<Map<Integer, String>, Map<Integer, String>, Map<Integer, String>> {
  private static final long serialVersionUID = 1;

  /** Where each subtask that has finished says so, with the number of subtasks in its stage. */
  static final String FINISHED = "finished";

  /** Adds the notes, and returns all that the board has. */
  static Map<Integer, String> post(
      StreamingRuntimeContext context, String attempt, String board, Map<Integer, String> notes)
      throws IOException {
    return context
        .getGlobalAggregateManager()
        .updateGlobalAggregate(attempt + " " + board, new HashMap<>(notes), new Board());
  }

  @Override
  public Map<Integer, String> createAccumulator() {
    return new HashMap<>();
  }

  @Override
  public Map<Integer, String> add(Map<Integer, String> notes, Map<Integer, String> board) {
    board.putAll(notes);
    return board;
  }

  @Override
  public Map<Integer, String> getResult(Map<Integer, String> board) {
    return new HashMap<>(board);
  }

  @Override
  public Map<Integer, String> merge(Map<Integer, String> board, Map<Integer, String> other) {
    return add(other, board);
  }
}
