#include "helper_main.h"

#include "gpu/driver.h"
#include "mps_keeper.h"
#include "util/procfs.h"
#include "util/text.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONGEST_LISTING_S = 30 };

/* Sends the UUIDs of the devices that the driver shows. */
static int list_devices(int connection)
{
    static struct arena arena;
    struct driver driver;
    struct diagnostics ignored = {0};
    struct text uuids = text_new(&arena);
    alarm(LONGEST_LISTING_S);
    driver_open(&arena, &driver, &ignored);
    struct gpu_list gpus = driver_list(&arena, &driver, &ignored);
    for (int i = 0; i < gpus.count && gpus.items[i].uuid; i++)
        text_join(&uuids, ",", gpus.items[i].uuid);
    return send(connection, uuids.data, uuids.length + 1, MSG_NOSIGNAL) < 0;
}

int helper_main(char **words)
{
    int first = 0, second = 0;
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!words[0] || !words[1] || !text_to_number(words[1], &first))
        return STATUS_MISTAKE;

    if (text_same(words[0], "devices"))
        return list_devices(first);
    if (text_same(words[0], "mps") && words[2])
        return mps_keeper_run(first, words[2]);
    if (!text_same(words[0], "hold") || !words[2] || !text_to_number(words[2], &second))
        return STATUS_MISTAKE;
    /* The descriptors that it inherited are a rank's claims. */
    procfs_wait((struct process_id){first, second}, -1);
    return 0;
}
