package cofferdam.flink;

import org.apache.flink.runtime.execution.SuppressRestartsException;

/** An error that a restart would only meet again. It ends the job, as it would a local run. */
final class WorkerFailure extends Exception {
  private static final long serialVersionUID = 1;

  /** The worker's own account, for the command. It is null if the worker gave none. */
  final String account;

  WorkerFailure(String message, String account) {
    super(message, null, false, false);
    this.account = account;
  }

  /** What a task throws for such an error of the shim's own. */
  static SuppressRestartsException endingJob(String message) {
    return new SuppressRestartsException(new WorkerFailure(message, null));
  }
}
