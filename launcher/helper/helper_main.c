#include "helper_main.h"

#include "gpu/driver.h"
#include "holder.h"
#include "mps_keeper.h"
#include "usage_sampler.h"
#include "util/helper.h"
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
    enum { MOST_NUMBERS = 6 };
    int numbers[MOST_NUMBERS] = {0}, count = 0, text_count = 0;
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);

    /* A task's name is followed by numbers, and then by texts. */
    const char *task = *words++;
    while (count < MOST_NUMBERS && *words && text_to_number(*words, &numbers[count]))
        count++, words++;
    while (words[text_count])
        text_count++;

    if (text_same(task, "devices") && count == 1)
        return list_devices(numbers[0]);
    if (text_same(task, "usage") && count == 1 && text_count == 1)
        return usage_sampler_run(numbers[0], words[0]);
    if (text_same(task, "mps") && count == 2 && text_count == 1)
        return mps_keeper_run(numbers[0], numbers[1], words[0]);
    if (!text_same(task, "hold") || count != 6 || text_count != 4)
        return STATUS_MISTAKE;
    holder_run((struct holding){{numbers[0], numbers[1], 0},
                                .last = numbers[2],
                                .parent = {numbers[3], numbers[4], 0},
                                .linger_seconds = numbers[5],
                                .line = text_or_null(words[0]),
                                .path = text_or_null(words[1]),
                                .site_line = text_or_null(words[2]),
                                .site_path = text_or_null(words[3])});
    return 0;
}
