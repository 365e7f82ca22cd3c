#include "queue.h"

#include "granting.h"
#include "listing.h"
#include "reason.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/node_socket.h"
#include "watchdog.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    WATCH_MS = 20, /* nothing tells when another queue's run has ended */
    MOST_DESCRIPTORS = 1 << 20,
    SMALLEST_PIPE = 4096, /* a user's pipes together have a limit */
};

static struct {
    struct queue queue;
    int listener, events, connections;
    long long round_ms; /* when the next is due */
} server;

static void watch(int descriptor, unsigned events)
{
    epoll_ctl(server.events, EPOLL_CTL_ADD, descriptor,
              &(struct epoll_event){events, {.fd = descriptor}});
}

/* The reading end goes into `sent`. NULL if descriptors are short. */
static struct queue_caller *add_caller(struct arena *arena, const struct queue_request *request,
                                       int pid, struct number_set *sent)
{
    struct callers *callers = &server.queue.callers;
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_NONBLOCK) != 0 || ends[1] >= callers->most_lifelines) {
        close(ends[0]);
        close(ends[1]);
        return NULL;
    }
    fcntl(ends[1], F_SETPIPE_SZ, SMALLEST_PIPE);
    watch(ends[1], 0);
    number_set_add(arena, sent, ends[0]);
    struct queue_caller *caller =
        callers_add(callers, &server.queue.observation, request, pid, ends[1]);
    struct queue_ticket ticket = caller->answer.ticket;
    if (!caller->line || caller == TAILQ_FIRST(&caller->line->waiters))
        server.round_ms = granting_round(&server.queue);
    return callers_find(callers, ticket);
}

static void answer(struct arena *arena, int connection, const struct queue_request *request)
{
    struct number_set sent = {0};
    struct queue_caller *caller = callers_find(&server.queue.callers, request->ticket);
    caller = caller ? caller : add_caller(arena, request, node_socket_peer(connection).pid, &sent);
    bool has_lifeline = sent.count;
    struct queue_answer answer = {.cause = KEY_COUNT,
                                  .reason = "room in the queue, which ulimit -n limits"};
    if (caller && !caller->answer.is_granted)
        reason_update(caller);
    for (int i = 0; caller && i < caller->descriptors.count; i++)
        number_set_add(arena, &sent, caller->descriptors.items[i]);
    answer = caller ? caller->answer : answer;
    answer.has_lifeline = has_lifeline;
    if (node_socket_send(connection, &answer, sizeof answer, sent) && caller &&
        caller->state == CALLER_IS_GRANTED)
        granting_note_fetched(caller);
    if (caller && caller->state == CALLER_ALLOCATES && answer.is_granted)
        callers_drop(&server.queue.callers, caller);
    if (has_lifeline)
        close(sent.items[0]);
}

static void serve(int connection)
{
    static _Alignas(struct queue_request) char
        message[sizeof(struct queue_request) + QUEUE_MOST_GPUS * sizeof(struct queue_choice)];
    const struct queue_request *request = (const struct queue_request *)message;
    struct arena arena = {0};
    size_t length = recv(connection, message, sizeof message, MSG_DONTWAIT);
    if (node_socket_is_own(connection) && length > sizeof *request &&
        length == sizeof *request + request->count * sizeof *request->choices)
        answer(&arena, connection, request);
    if (length == 1) {
        server.round_ms =
            granting_round(&server.queue); /* which leaves no holder of a caller that has gone */
        listing_send(&server.queue, connection);
    }
    arena_free(&arena);
    server.connections -= node_socket_is_own(connection);
    close(connection);
}

static void take_event(int descriptor)
{
    struct callers *callers = &server.queue.callers;
    if (descriptor == server.listener) {
        int connection = accept(server.listener, NULL, NULL);
        server.connections += node_socket_is_own(connection); /* no stranger keeps it alive */
        watch(connection, EPOLLIN);
    } else if (descriptor >= callers->most_lifelines || !callers->by_lifeline[descriptor]) {
        serve(descriptor);
    } else {
        struct queue_caller *ended = callers->by_lifeline[descriptor];
        if (!ended->line || ended == TAILQ_FIRST(&ended->line->waiters))
            server.round_ms = 0;
        callers_drop(callers, ended);
    }
}

static void wait_and_serve(void)
{
    bool watches =
        server.queue.observation.watched.count && !LIST_EMPTY(&server.queue.callers.lines);
    long long left = server.round_ms - clock_ms();
    struct epoll_event event;
    /* One at a time, since serving one may close another's descriptor. */
    int count = epoll_wait(server.events, &event, 1,
                           left < 0                     ? 0
                           : watches && left > WATCH_MS ? WATCH_MS
                                                        : (int)left);
    if (count > 0)
        take_event(event.data.fd);
    if (clock_ms() >= server.round_ms ||
        (watches && observation_is_outdated(&server.queue.observation)))
        server.round_ms = granting_round(&server.queue);
}

int queue_main(char **words)
{
    int first_connection = 0;
    if (!words[0] || !text_to_number(words[0], &first_connection) || !words[1])
        return STATUS_MISTAKE;
    watchdog_renew();
    server.listener = node_socket_meet(words[1]).listener;
    if (server.listener < 0) /* another helper was quicker, and the caller asks that one next */
        return 0;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int descriptors = helper_allow_descriptors();
    /* The rest is for claims and connections. */
    callers_init(&server.queue.callers,
                 (descriptors < MOST_DESCRIPTORS ? descriptors : MOST_DESCRIPTORS) / 4 * 3);
    server.queue.mark = (unsigned)text_hash(words[1]);
    server.events = epoll_create1(0);
    watch(server.listener, EPOLLIN);
    watch(first_connection, EPOLLIN);
    server.connections = 1;
    /* Whoever connects as it leaves gets no answer, and starts the next. */
    while (server.queue.callers.count || server.connections)
        wait_and_serve();
    return 0;
}
