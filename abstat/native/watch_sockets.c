/* Logging the addresses that a watched program's sockets have, and those that they reach. */
#include "watch.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
    PROTOCOL_SIZE = 32, /* as Linux limits a protocol's name */
    ADDRESS_SIZE = PROTOCOL_SIZE + sizeof " 65535 " + FULL_PATH_SIZE,
    UNIX_NAME_START = offsetof(struct sockaddr_un, sun_path),
};

/* What a call passes as an address. The storage is larger than any, so a path ends in a NUL. */
union address {
    struct sockaddr_storage any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
    struct sockaddr_un local;
};

/* Copies bytes out of the thread's memory. If it cannot, that is an objection. */
static bool copy_bytes(pid_t thread, uint64_t source, void *copy, size_t size) {
    struct iovec into = {copy, size};
    struct iovec from = {(void *)source, size};
    if (process_vm_readv(thread, &into, 1, &from, 1, 0) == (ssize_t)size) {
        return true;
    }
    note(OBJECTION, "cannot be inspected");
    return false;
}

/* Copies Linux's name for a socket's protocol, such as TCPv6, into PROTOCOL_SIZE zeroed bytes. */
static bool copy_protocol(pid_t thread, int fd, char *protocol) {
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, fd);
    return getxattr(link, "system.sockprotoname", protocol, PROTOCOL_SIZE - 1) > 0;
}

static void note_address_text(enum entry kind, const char *protocol, int port, const char *host) {
    char text[ADDRESS_SIZE];
    snprintf(text, sizeof text, "%s %d %s", protocol, port, host);
    note(kind, text);
}

/* Logs a Unix socket's name, which is `length` bytes long. A path is also a use of that file. */
static void note_unix_name(pid_t thread, enum entry kind, char *name, size_t length) {
    if (name[0] == '\0') { /* an abstract name, in which any byte may be a NUL */
        for (size_t i = 0; i < length; i++) {
            if (name[i] == '\0') {
                name[i] = '@';
            }
        }
        note_address_text(kind, "UNIX", 0, name);
        return;
    }
    if (kind == GIVEN) {
        return; /* a path was logged when it was bound, and may be relative to another folder */
    }
    char path[FULL_PATH_SIZE] = "";
    if (!complete_path(thread, AT_FDCWD, name, path)) {
        note(OBJECTION, "cannot be inspected");
        return;
    }
    if (kind == BOUND) {
        note_write(path);
    } else {
        note(READ, path);
    }
    note_address_text(kind, "UNIX", 0, path);
}

static void note_network_address(pid_t thread, enum entry kind, int fd,
                                 const union address *address) {
    char protocol[PROTOCOL_SIZE] = "";
    if (!copy_protocol(thread, fd, protocol)) {
        note(OBJECTION, "uses a socket");
        return;
    }
    char host[INET6_ADDRSTRLEN];
    if (address->any.ss_family == AF_INET) {
        inet_ntop(AF_INET, &address->ipv4.sin_addr, host, sizeof host);
        note_address_text(kind, protocol, ntohs(address->ipv4.sin_port), host);
    } else {
        inet_ntop(AF_INET6, &address->ipv6.sin6_addr, host, sizeof host);
        note_address_text(kind, protocol, ntohs(address->ipv6.sin6_port), host);
    }
}

/* Logs the address of `size` bytes that lies at `source` in the thread's memory, if one does. */
static void note_address(pid_t thread, enum entry kind, int fd, uint64_t source, socklen_t size) {
    if (source == 0 || size <= UNIX_NAME_START) {
        return; /* it holds a family at most, as an unnamed Unix socket's does */
    }
    if (size > sizeof(struct sockaddr_un)) {
        size = sizeof(struct sockaddr_un);
    }
    union address address;
    memset(&address, 0, sizeof address);
    if (!copy_bytes(thread, source, &address, size)) {
        return;
    }
    sa_family_t family = address.any.ss_family;
    if (family == AF_UNIX) {
        note_unix_name(thread, kind, (char *)&address + UNIX_NAME_START, size - UNIX_NAME_START);
    } else if (family == AF_INET || family == AF_INET6) {
        note_network_address(thread, kind, fd, &address);
    } else {
        note(OBJECTION, "uses a socket");
    }
}

/* Logs where each of so many messages goes. Only sendmmsg has more than one. */
static void note_messages(pid_t thread, int fd, uint64_t source, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        struct msghdr message;
        if (!copy_bytes(thread, source + i * sizeof(struct mmsghdr), &message, sizeof message)) {
            return;
        }
        note_address(thread, CONNECTED, fd, (uint64_t)message.msg_name, message.msg_namelen);
    }
}

static void note_new_socket(int family, int type_and_flags) {
    if (family == AF_UNIX) {
        return;
    }
    int type = type_and_flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    bool is_internet = family == AF_INET || family == AF_INET6;
    if (is_internet && (type == SOCK_STREAM || type == SOCK_DGRAM)) {
        note(USED_SOCKET, "");
    } else {
        note(OBJECTION, "uses a socket"); /* the others can send or receive with no address */
    }
}

/* Logs the socket that a call makes, or the addresses that it names. */
void note_sockets(pid_t thread, const struct call *call) {
    const uint64_t *args = call->args;
    int fd = (int)args[0];
    switch (call->number) {
    case SYS_socket:
        note_new_socket((int)args[0], (int)args[1]);
        break;
    case SYS_bind:
        note(USED_SOCKET, "");
        note_address(thread, BOUND, fd, args[1], args[2]);
        break;
    case SYS_connect:
        note_address(thread, CONNECTED, fd, args[1], args[2]);
        break;
    case SYS_sendto:
        note_address(thread, CONNECTED, fd, args[4], args[5]);
        break;
    case SYS_sendmsg:
        note_messages(thread, fd, args[1], 1);
        break;
    case SYS_sendmmsg:
        note_messages(thread, fd, args[1], args[2]);
        break;
    }
}

/* Logs what is known only once a call has succeeded. A program that binds port 0 must ask which
 * port it got before it can connect to it, and that is how the log learns it too. */
void note_socket_result(pid_t thread, const struct call *call) {
    if (call->number == SYS_accept || call->number == SYS_accept4) {
        note(ACCEPTED, "");
    }
    socklen_t size;
    if (call->number == SYS_getsockname && copy_bytes(thread, call->args[2], &size, sizeof size)) {
        note_address(thread, GIVEN, (int)call->args[0], call->args[1], size);
    }
}
