// The process that does the work: `vplan plugin --serve`. Whatever happens to it, the compiler lives on.
//
// A message is a line with the number of its fields, and then each field after a line with its length.

#include <dlfcn.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "llvm/Support/Errno.h"
#include "llvm/Support/Path.h"

extern char **environ;

namespace {

using Message = std::vector<std::string>;

// The folder of this library. It has a link to vplan, and its name tells which vplan that is.
std::string ownFolder() {
  Dl_info library;
  dladdr(reinterpret_cast<void *>(&ownFolder), &library);
  return llvm::sys::path::parent_path(library.dli_fname).str();
}

class Server {
public:
  ~Server() { stop(); }

  // Gives 0, or the `errno` that keeps it from running.
  int start() {
    if (channel) return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return errno;
    std::string program = ownFolder() + "/vplan";
    const char *arguments[] = {program.c_str(), "plugin", "--serve", nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    int error = posix_spawn(&process, program.c_str(), &actions, nullptr, const_cast<char **>(arguments), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error)
      close(ends[0]);
    else
      channel = fdopen(ends[0], "r");
    return error;
  }

  // Waits for it to write its remarks and end. Gives its status, as `waitpid` has it.
  int stop() {
    if (!channel) return 0;
    // A child that another thread is starting may hold a copy of the socket, so closing it is not enough.
    shutdown(fileno(channel), SHUT_WR);
    int status = 0;
    llvm::sys::RetryAfterSignal(-1, waitpid, process, &status, 0);
    fclose(channel);
    channel = nullptr;
    return status;
  }

  // A failure shows when the answer is read.
  void send(const Message &message) {
    std::string bytes = std::to_string(message.size()) + '\n';
    for (const std::string &field : message) bytes += std::to_string(field.size()) + '\n' + field;
    for (llvm::StringRef rest = bytes; !rest.empty();) {
      ssize_t sent = llvm::sys::RetryAfterSignal(-1, ::send, fileno(channel), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0) return;
      rest = rest.drop_front(sent);
    }
  }

  // Nothing if it has ended.
  std::optional<Message> receive() {
    std::optional<size_t> count = number();
    if (!count) return std::nullopt;
    Message message(*count);
    for (std::string &field : message) {
      std::optional<size_t> length = number();
      if (!length) return std::nullopt;
      field.resize(*length);
      if (fread(field.data(), 1, *length, channel) != *length) return std::nullopt;
    }
    return message;
  }

private:
  std::optional<size_t> number() {
    size_t number;
    if (fscanf(channel, "%zu", &number) != 1 || fgetc(channel) != '\n') return std::nullopt;
    return number;
  }

  pid_t process = 0;
  FILE *channel = nullptr;
};

} // namespace
