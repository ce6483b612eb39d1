#include "capture/runtimes/jit/jvm.h"

#include "capture/system/host.h"
#include "capture/system/proc.h"
#include "formats/base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_SECOND)
#define PATIENCE_MS 2000
#define STEP_MS 20
/* One that has attaching turned off prints its threads at each. */
#define SIGNAL_LIMIT 2

/* Nothing is sent unless the JVM itself has answered, as anyone may write to the folder. */
static bool send_question(struct jvm_asking *asking, struct jvm jvm)
{
	static const char question[] = "1\0jcmd\0Compiler.perfmap\0\0";
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct stat status;
	char name[32];

	snprintf(name, sizeof(name), ".java_pid%u", jvm.own_pid);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", jvm.folder,
		 name);
	if (fstatat(jvm.folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISSOCK(status.st_mode))
		return false;
	asking->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	asking->has_socket = asking->socket >= 0;
	return asking->has_socket &&
	       connect(asking->socket, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       getsockopt(asking->socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (uint32_t)peer.pid == jvm.pid &&
	       send(asking->socket, question, sizeof(question), MSG_NOSIGNAL) == sizeof(question);
}

static void name_trigger(char name[static 32], struct jvm jvm)
{
	snprintf(name, 32, ".attach_pid%u", jvm.own_pid);
}

/* It starts to listen at SIGQUIT, if a file says so. That signal would end one that doesn't catch
 * it. */
static int wake_listener(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer status = {0};
	char name[32];

	TRY(proc_read(&status, error, "/proc/%u/status", jvm.pid));

	const char *caught = strstr((char *)status.data, "\nSigCgt:");

	if (!caught || !(strtoull(caught + strlen("\nSigCgt:"), NULL, 16) & BIT(SIGQUIT - 1)) ||
	    asking->signals == SIGNAL_LIMIT)
		return 0;
	name_trigger(name, jvm);

	AUTO_CLOSE int trigger =
		openat(jvm.folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	asking->has_trigger |= trigger >= 0;
	if (asking->has_trigger && kill((pid_t)jvm.pid, SIGQUIT) == 0)
		asking->signals++;
	return 0;
}

static void hang_up(struct jvm_asking *asking)
{
	if (asking->has_socket)
		close(asking->socket);
	asking->has_socket = false;
}

void jvm_stop(struct jvm_asking *asking, struct jvm jvm)
{
	char name[32];

	hang_up(asking);
	name_trigger(name, jvm);
	if (asking->has_trigger)
		unlinkat(jvm.folder, name, 0);
	asking->has_trigger = false;
}

int jvm_advance(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	const uint64_t now = host_now();
	const bool is_first = !asking->due_ns;

	if (now < asking->due_ns)
		return 0;
	hang_up(asking);
	asking->due_ns = now + FIRST_PAUSE_NS;
	/* One that is only starting catches the signal before it can act on it. */
	if (is_first)
		return 0;
	if (!send_question(asking, jvm))
		return wake_listener(asking, jvm, error);
	asking->pause_ns =
		MIN(MAX(asking->pause_ns + asking->pause_ns / 4, FIRST_PAUSE_NS), LONGEST_PAUSE_NS);
	asking->due_ns = now + asking->pause_ns;
	return 0;
}

int jvm_ask(struct jvm_asking *asking, struct jvm jvm, struct unspool_error *error)
{
	const unsigned signals = asking->signals;

	for (int waited = 0; hang_up(asking), !send_question(asking, jvm); waited += STEP_MS) {
		if (!waited)
			TRY(wake_listener(asking, jvm, error));
		if (asking->signals == signals || waited >= PATIENCE_MS)
			return 0;
		poll(NULL, 0, STEP_MS);
	}
	poll(&(struct pollfd){.fd = asking->socket, .events = POLLIN}, 1, PATIENCE_MS);
	return 0;
}
