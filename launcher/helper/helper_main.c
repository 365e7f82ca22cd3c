#include "helper_main.h"

#include "claim_holder.h"
#include "gpu/driver.h"
#include "holder.h"
#include "mps_keeper.h"
#include "usage_sampler.h"
#include "util/helper.h"
#include "util/text.h"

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
    static struct arena arena;
    struct number_set given = {0};
    int text_count = 0;

    /* A task's name is followed by numbers, and then by texts. */
    const char *task = *words++;
    for (int number = 0; *words && text_to_number(*words, &number); words++)
        number_set_add(&arena, &given, number);
    int *numbers = given.items, count = given.count;
    while (words[text_count])
        text_count++;

    if (text_same(task, "devices") && count == 1)
        return list_devices(numbers[0]);
    if (text_same(task, "usage") && count == 1 && text_count == 1)
        return usage_sampler_run(numbers[0], words[0]);
    if (text_same(task, "mps") && count == 2 && text_count == 1)
        return mps_keeper_run(numbers[0], numbers[1], words[0]);
    if (text_same(task, "claims") && count > 4) {
        claim_holder_run((struct process_id){numbers[0], numbers[1], 0}, numbers[2], numbers[3],
                         (struct number_set){numbers + 4, count - 4});
        return 0;
    }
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
