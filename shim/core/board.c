#include "board.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_PREFIX "gpuaffinity/"

enum {
    /* Ranks that leave open gaps. Counting stops after this many free slots in a row, which is
     * twice the contexts that MPS allows on a GPU. */
    WIDEST_GAP = 128,
    MOST_CLAIMS = 64,
};

static int claims[MOST_CLAIMS];
static atomic_int claim_count;
static bool keep_on_exec;

struct address {
    struct sockaddr_un socket;
    socklen_t length;
};

static struct address address_of(const char *name)
{
    struct address address = {.socket.sun_family = AF_UNIX};
    char *text = address.socket.sun_path + 1; /* a leading zero makes the name abstract */
    snprintf(text, sizeof address.socket.sun_path - 1, NAME_PREFIX "%s", name);
    address.length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(text);
    return address;
}

static int new_socket(int type)
{
    return socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A socket that holds `name` on this node until it is closed, or -1 with errno set. */
static int hold_name(const char *name, int type)
{
    struct address address = address_of(name);
    int holder = new_socket(type);
    if (holder < 0 || bind(holder, (struct sockaddr *)&address.socket, address.length) == 0)
        return holder;
    int error = errno;
    close(holder);
    errno = error;
    return -1;
}

int board_open_door(const char *name)
{
    /* A backlog of 0 has room for one connection, and as nobody accepts it, for no second. */
    int door = hold_name(name, SOCK_STREAM);
    if (door < 0 || listen(door, 0) == 0)
        return door;
    close(door);
    return -1;
}

bool board_knock(const char *name)
{
    struct address address = address_of(name);
    int visitor = new_socket(SOCK_STREAM);
    if (visitor < 0)
        return false;
    bool is_first = connect(visitor, (struct sockaddr *)&address.socket, address.length) == 0;
    close(visitor);
    return is_first;
}

struct slot_name {
    char text[sizeof(struct sockaddr_un)];
};

static struct slot_name slot_name(const char *name, int slot)
{
    struct slot_name result;
    snprintf(result.text, sizeof result.text, "%.80s/%d", name, slot);
    return result;
}

static int count_holders(struct board *board, const char *name, int *free_slot)
{
    (void)board;
    int holders = 0, probe = new_socket(SOCK_DGRAM);
    *free_slot = 0;
    if (probe < 0)
        return 0;
    for (int slot = 0, gap = 0; gap < WIDEST_GAP; slot++) {
        struct address address = address_of(slot_name(name, slot).text);
        bool held = connect(probe, (struct sockaddr *)&address.socket, address.length) == 0;
        gap = held ? 0 : gap + 1;
        holders += held;
        *free_slot += held && *free_slot == slot;
    }
    close(probe);
    return holders;
}

/* The program may have closed a claim and reused its descriptor, so each is checked first. */
static void close_claims(void)
{
    for (; claim_count > 0; claim_count--) {
        struct address address = {.length = sizeof address.socket};
        int claim = claims[claim_count - 1];
        if (getsockname(claim, (struct sockaddr *)&address.socket, &address.length) == 0 &&
            memcmp(address.socket.sun_path, "\0" NAME_PREFIX, sizeof NAME_PREFIX) == 0)
            close(claim);
    }
}

static enum slot_result take_slot(struct board *board, const char *name, int slot)
{
    (void)board;
    int claim = hold_name(slot_name(name, slot).text, SOCK_DGRAM);
    if (claim < 0)
        return errno == EADDRINUSE ? SLOT_IN_USE : SLOT_FAILED;
    int moved = fcntl(claim, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (moved >= 0) {
        close(claim);
        claim = moved;
    }
    if (keep_on_exec)
        fcntl(claim, F_SETFD, 0);
    if (claim_count < MOST_CLAIMS) {
        claims[claim_count] = claim;
        claim_count++;
    }
    return SLOT_TAKEN_NOW;
}

static void close_claims_in_children(void)
{
    pthread_atfork(NULL, NULL, close_claims);
}

struct board *board_of_node(bool kept_on_exec)
{
    static struct board board = {count_holders, take_slot};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, close_claims_in_children);
    if (kept_on_exec)
        keep_on_exec = true;
    return &board;
}
