package cofferdam.flink;

import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.Map;

/**
 * The program and the job's other files, which the command has put in a shared folder. A
 * TaskManager checks each once, and keeps it for later tasks and jobs.
 *
 * @param local whether the folder is the command's own, on this machine
 * @param digests each file's SHA-256, by the name that a worker knows it by. The digest is its name
 *     in the folder
 */
record Shipment(String folder, boolean local, Map<String, String> digests) implements Serializable {
  /** A TaskManager keeps so many bytes of files that no worker is using. */
  private static final long SPARE_BYTES = 512 << 20;

  /** Gives a worker's folder its files. That must be in {@code scratch}, as the kept files are. */
  void unpack(Path scratch, Path into) throws IOException, NoSuchAlgorithmException {
    if (!Files.isDirectory(Path.of(folder))) {
      throw WorkerFailure.endingJob(
          "a TaskManager does not see "
              + folder
              + "; all machines must mount `--checkpoint-dir`, or else `--flink-staging`, at the"
              + " same path");
    }
    if (local) {
      for (var file : digests.entrySet()) {
        Files.createSymbolicLink(into.resolve(file.getKey()), Path.of(folder, file.getValue()));
      }
      return;
    }
    Path kept = scratch.resolve("cofferdam-files");
    // Each job has its own copy of this class, but an interned string is the whole JVM's.
    synchronized (kept.toString().intern()) {
      var own = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));
      Files.createDirectories(kept, own);
      for (var file : digests.entrySet()) {
        Path copy = kept.resolve(file.getValue());
        if (!Files.exists(copy)) {
          fetch(file.getValue(), copy);
        }
        Files.createLink(into.resolve(file.getKey()), copy);
      }
      trim(kept);
    }
  }

  private void fetch(String digest, Path copy) throws IOException, NoSuchAlgorithmException {
    Path partial = copy.resolveSibling("partial");
    var hasher = MessageDigest.getInstance("SHA-256");
    try (var source =
        new DigestInputStream(Files.newInputStream(Path.of(folder, digest)), hasher)) {
      Files.copy(source, partial, StandardCopyOption.REPLACE_EXISTING);
    } catch (NoSuchFileException removed) {
      throw changed();
    }
    if (!HexFormat.of().formatHex(hasher.digest()).equals(digest)) {
      Files.delete(partial);
      throw changed();
    }
    Files.setPosixFilePermissions(partial, PosixFilePermissions.fromString("r-x------"));
    Files.move(partial, copy);
  }

  private RuntimeException changed() {
    return WorkerFailure.endingJob("the job's files in " + folder + " have been changed");
  }

  /** Removes the oldest of the files that no worker's folder links to. */
  private static void trim(Path kept) throws IOException {
    try (var files = Files.list(kept)) {
      Comparator<Path> newestFirst = Comparator.comparing(file -> -file.toFile().lastModified());
      long bytes = 0;
      for (Path file : files.sorted(newestFirst).toList()) {
        if (Files.getAttribute(file, "unix:nlink").equals(1)) {
          bytes += Files.size(file);
          if (bytes > SPARE_BYTES) {
            Files.delete(file);
          }
        }
      }
    }
  }
}
