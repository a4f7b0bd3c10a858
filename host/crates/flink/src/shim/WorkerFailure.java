package cofferdam.flink;

/** An error that a restart would only meet again. It ends the job, as it would a local run. */
final class WorkerFailure extends Exception {
  private static final long serialVersionUID = 1;

  /** The worker's own account, for the command. It is null if the worker gave none. */
  final String account;

  WorkerFailure(String message, String account) {
    super(message, null, false, false);
    this.account = account;
  }
}
