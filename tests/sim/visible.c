#include "visible.h"

#include "mps_client.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { NO_DEVICE = 100, INVALID_DEVICE = 101 };

static void number_gpus(struct sim_view *numbered)
{
    const struct sim_machine *machine = sim_machine();
    const char *order = getenv("CUDA_DEVICE_ORDER");
    bool reversed = getenv("SIM_LAST_IS_FASTEST") && !(order && strcmp(order, "PCI_BUS_ID") == 0);
    for (int i = 0; i < machine->count; i++) {
        const struct sim_device *device = &machine->devices[reversed ? machine->count - 1 - i : i];
        if (device->instance < 0 && !device->denied && !sim_lists("SIM_LOST", device->gpu))
            numbered->devices[numbered->count++] = device;
    }
}

static const struct sim_device *find(const struct sim_view *numbered, const char *entry,
                                     bool by_number)
{
    entry += strspn(entry, " ");
    if (by_number) {
        long number = isdigit((unsigned char)*entry) ? strtol(entry, NULL, 10) : numbered->count;
        return number < numbered->count ? numbered->devices[number] : NULL;
    }
    const struct sim_device *found = NULL;
    size_t length = strcspn(entry, ", ");
    int matches = 0;
    for (int i = 0; length > strlen("GPU-") && i < numbered->count; i++)
        for (int part = 0; part <= numbered->devices[i]->instances; part++)
            if (strncasecmp(numbered->devices[i][part].uuid, entry, length) == 0 && ++matches)
                found = &numbered->devices[i][part];
    return matches == 1 ? found : NULL;
}

int sim_driver_version(void)
{
    const char *version = getenv("SIM_DRIVER_VERSION");
    return version ? (int)strtol(version, NULL, 10) : 13000;
}

/* With MIG a process sees instances only: one in all before driver 570, and since then one of each
 * GPU instance. */
static void keep_instances(struct sim_view *view)
{
    int kept = 0;
    for (int i = 0; i < view->count; i++)
        if (view->devices[i]->instances)
            view->devices[kept++] = view->devices[i] + (view->devices[i]->instance < 0);
    if (kept)
        view->count = sim_driver_version() < 12080 ? 1 : kept;
}

int sim_read_view(struct sim_view *view, bool may_use_mps)
{
    struct sim_view numbered = {0};
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    struct sim_mps_message daemon = {.verb = SIM_MPS_JOIN};
    bool under_mps = may_use_mps && sim_mps_ask(&daemon);
    if (daemon.result)
        return daemon.result;
    for (; numbered.count < daemon.served_count; numbered.count++)
        numbered.devices[numbered.count] = &sim_machine()->devices[daemon.served[numbered.count]];
    if (!under_mps)
        number_gpus(&numbered);
    *view = list ? (struct sim_view){0} : numbered;
    view->under_mps = under_mps;

    bool by_number = list && isdigit((unsigned char)list[strspn(list, " ")]);
    for (const char *entry = list; entry;
         entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : NULL) {
        const struct sim_device *device = find(&numbered, entry, by_number);
        if (!device)
            break;
        for (int i = 0; i < view->count; i++)
            if (view->devices[i] == device)
                return INVALID_DEVICE;
        view->devices[view->count++] = device;
    }
    keep_instances(view);
    return view->count ? 0 : NO_DEVICE;
}
