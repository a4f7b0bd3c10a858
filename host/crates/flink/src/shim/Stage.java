package cofferdam.flink;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.OutputTag;

/**
 * Hosts the worker of one subtask. It passes frames between the worker and Flink's network, keeps
 * the worker's state, and tells it of barriers. All of that happens on the task's own thread.
 */
final class Stage extends AbstractStreamOperator<byte[]>
    implements OneInputStreamOperator<byte[], byte[]>, BoundedOneInput {
  /** The accumulator that has the last result of each subtask. */
  static final String RESULTS = "cofferdam";

  private static final long serialVersionUID = 1;
  private static final ObjectMapper JSON = new ObjectMapper();

  /** So many bytes may be sent to a worker beyond those that it has taken. */
  private static final long WINDOW_BYTES = 4 << 20;

  /** A worker's frames are handled so many at a time, in turn with the task's input. */
  private static final int FRAMES_PER_TURN = 16;

  private static final long POLL_MILLIS = 20;

  private final Plan.Vertex vertex;
  private final Shipment shipment;
  private final String opening;

  private transient int subtasks;
  private transient int ownAddress;
  private transient Entries entries;
  private transient Path folder;
  private transient WorkerProcess worker;
  private transient MailboxExecutor mailbox;
  private transient AtomicBoolean hasMail;
  private transient Map<Integer, OutputTag<byte[]>> outputs;
  private transient Map<List<String>, AtomicLong> gauges;
  private transient ListAccumulator<byte[]> result;
  private transient String attempt;
  private transient long untakenBytes;
  private transient int flushed;
  private transient int saved;
  private transient int committed;
  private transient boolean isFinished;

  /** Whether Flink will end the task at the next checkpoint that completes. */
  private transient boolean isEnding;

  Stage(Plan.Vertex vertex, Shipment shipment, String opening) {
    this.vertex = vertex;
    this.shipment = shipment;
    this.opening = opening;
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    entries = new Entries(context, this::setCurrentKey);
  }

  @Override
  public void open() throws Exception {
    var info = getRuntimeContext().getTaskInfo();
    int subtask = info.getIndexOfThisSubtask();
    subtasks = info.getNumberOfParallelSubtasks();
    ownAddress = vertex.stage() << 8 | subtask;
    mailbox =
        getContainingTask().getMailboxExecutorFactory().createExecutor(config.getChainIndex());
    hasMail = new AtomicBoolean();
    outputs = new HashMap<>();
    gauges = new HashMap<>();
    result = new ListAccumulator<>();
    getRuntimeContext().addAccumulator(RESULTS, result);

    startWorker(info.getTaskNameWithSubtasks());
    worker.send(Frames.of(Frames.JOB, 0, opening));
    worker.send(Frames.of(Frames.TASK, 0, vertex.task()));
    worker.send(Frames.of(Frames.PLACE, subtask, JSON.writeValueAsString(subtasksByStage())));
    entries.handTo(
        worker,
        KeyGroupRangeAssignment.computeKeyGroupRangeForOperatorIndex(
            Frames.KEY_GROUPS, subtasks, subtask));
    tell(Frames.START, 0);
  }

  /** It starts in a folder of its own, which has the job's files under their names. */
  private void startWorker(String name) throws Exception {
    var disks = getContainingTask().getEnvironment().getIOManager().getSpillingDirectories();
    Path scratch = disks[0].toPath().toAbsolutePath();
    folder = Files.createTempDirectory(scratch, "cofferdam-");
    shipment.unpack(scratch, folder);
    List<String> command = new ArrayList<>(vertex.command());
    command.set(0, folder.resolve(command.get(0)).toString());
    worker = new WorkerProcess(command, folder, name, this::postMail);
    getContainingTask().getCancelables().registerCloseable(worker);
  }

  /** Those of this stage and of its neighbours. Only the channels tell, once Flink has rescaled. */
  private Map<Integer, Integer> subtasksByStage() {
    var environment = getContainingTask().getEnvironment();
    Map<Integer, Integer> counts = new HashMap<>(Map.of(vertex.stage(), subtasks));
    var edges = config.getInPhysicalEdges(getUserCodeClassloader());
    for (int gate = 0; gate < edges.size(); gate++) {
      OutputTag<?> tag = edges.get(gate).getOutputTag();
      // The Pulse's edge has none.
      if (tag != null) {
        int senders = environment.getInputGate(gate).getNumberOfInputChannels();
        counts.put(JobGraphs.senderOf(tag), senders);
      }
    }
    var exits = config.getVertexNonChainedOutputs(getUserCodeClassloader());
    for (int writer = 0; writer < exits.size(); writer++) {
      int receivers = environment.getWriter(writer).getNumberOfSubpartitions();
      counts.put(JobGraphs.receiverOf(exits.get(writer).getOutputTag()), receivers);
    }
    return counts;
  }

  @Override
  public void processElement(StreamRecord<byte[]> record) throws Exception {
    byte[] frame = record.getValue();
    if (Frames.kind(frame) == Frames.ATTEMPT) {
      boolean isNews = attempt == null;
      attempt = Frames.text(frame);
      if (isNews) {
        postIfFinished();
      }
      return;
    }
    worker.send(frame);
    untakenBytes += Frames.length(frame);
    // The worker may be waiting to hear that a checkpoint is complete.
    handleUntil(() -> untakenBytes <= WINDOW_BYTES, true);
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
    tell(Frames.BARRIER, checkpoint);
    handleUntil(() -> flushed == (int) checkpoint, false);
  }

  @Override
  public OperatorSnapshotFutures snapshotState(
      long checkpoint, long time, CheckpointOptions options, CheckpointStreamFactory storage)
      throws Exception {
    boolean stops =
        options.getCheckpointType() instanceof SavepointType type && type.isSynchronous();
    isEnding |= stops;
    tell(stops ? Frames.STOP : Frames.RESUME, checkpoint);
    handleUntil(() -> saved == (int) checkpoint, false);
    return super.snapshotState(checkpoint, time, options, storage);
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    entries.snapshot();
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) throws Exception {
    super.notifyCheckpointComplete(checkpoint);
    tell(Frames.COMPLETE, checkpoint);
    if (isEnding) {
      handleUntil(() -> committed == (int) checkpoint, false);
    }
  }

  @Override
  public void endInput() throws Exception {
    isEnding = true;
    tell(Frames.END, 0);
    handleUntil(() -> isFinished, false);
  }

  @Override
  public void close() throws Exception {
    try (WorkerProcess ending = worker) {
      if (ending != null && isEnding) {
        ending.end();
      }
    } finally {
      FileUtils.deleteDirectoryQuietly(folder == null ? null : folder.toFile());
      super.close();
    }
  }

  private void tell(int kind, long checkpoint) {
    worker.send(Frames.of(kind, (int) checkpoint, ""));
  }

  /**
   * Has the task's thread handle the worker's frames. A task that is ending waits for no such mail.
   */
  private void postMail() {
    try {
      if (!hasMail.getAndSet(true)) {
        mailbox.execute(
            MailboxExecutor.MailOptions.deferrable(), this::handleSome, "Cofferdam's frames");
      }
    } catch (RejectedExecutionException closed) {
      LOG.debug("A task takes no more frames", closed);
    }
  }

  private void handleSome() throws Exception {
    hasMail.set(false);
    for (int turn = 0; turn < FRAMES_PER_TURN && worker.hasFrames(); turn++) {
      handle(worker.poll(0));
    }
    if (worker.hasFrames()) {
      postMail();
    }
  }

  private void handleUntil(BooleanSupplier isDone, boolean yields) throws Exception {
    while (!isDone.getAsBoolean()) {
      byte[] frame = worker.poll(POLL_MILLIS);
      if (frame != null) {
        handle(frame);
      }
      if (yields) {
        mailbox.tryYield();
      }
    }
  }

  private void handle(byte[] frame) throws Exception {
    int kind = Frames.kind(frame);
    int address = Frames.address(frame);
    if (kind >= 0 || kind == Frames.MARK) {
      Frames.forward(frame, ownAddress);
      output.collect(
          outputs.computeIfAbsent(
              Frames.stageOf(address), receiver -> JobGraphs.between(vertex.stage(), receiver)),
          new StreamRecord<>(frame));
      return;
    }
    switch (kind) {
      case Frames.PUT, Frames.DELETE -> entries.change(frame);
      case Frames.TAKEN -> untakenBytes -= address;
      case Frames.FLUSHED -> flushed = address;
      case Frames.SAVED -> saved = address;
      case Frames.COMMITTED -> committed = address;
      case Frames.POST -> answerPost(address, Frames.text(frame));
      case Frames.GAUGES -> showGauges(JSON.readTree(Frames.text(frame)));
      case Frames.RESULT -> {
        result.resetLocal();
        result.add(frame);
      }
      case Frames.FINISHED -> {
        isFinished = true;
        postIfFinished();
      }
      case Frames.RESTART -> throw new IOException(Frames.text(frame));
      case Frames.FAILURE -> {
        String message = JSON.readTree(Frames.text(frame)).path("text").asText();
        throw new SuppressRestartsException(new WorkerFailure(message, Frames.text(frame)));
      }
      default -> throw new IOException("A worker has sent a frame of the unknown kind " + kind);
    }
  }

  private void postIfFinished() throws IOException {
    if (isFinished && attempt != null) {
      var note = Map.of(ownAddress, String.valueOf(subtasks));
      Board.post(getRuntimeContext(), attempt, Board.FINISHED, note);
    }
  }

  private void answerPost(int board, String post) throws IOException {
    if (attempt == null) {
      return;
    }
    var posts = new StringJoiner(",", "{", "}");
    Board.post(getRuntimeContext(), attempt, String.valueOf(board), Map.of(ownAddress, post))
        .forEach((sender, json) -> posts.add("\"" + sender + "\":" + json));
    worker.send(Frames.of(Frames.BOARD, board, posts.toString()));
  }

  private void showGauges(JsonNode all) {
    for (JsonNode gauge : all) {
      List<String> names = List.of(gauge.get(0).asText(), gauge.get(1).asText());
      gauges.computeIfAbsent(names, this::addGauge).set(gauge.get(2).asLong());
    }
  }

  private AtomicLong addGauge(List<String> names) {
    var value = new AtomicLong();
    getMetricGroup().addGroup("transform", names.get(0)).gauge(names.get(1), value::get);
    return value;
  }
}
