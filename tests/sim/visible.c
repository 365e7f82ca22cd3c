#include "visible.h"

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
        if (device->instance < 0 && !device->denied &&
            (!getenv("SIM_MPS_SERVES") || sim_lists("SIM_MPS_SERVES", device->gpu)))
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

int sim_read_view(struct sim_view *view)
{
    struct sim_view numbered = {0};
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    number_gpus(&numbered);
    *view = list ? (struct sim_view){0} : numbered;
    view->under_mps = getenv("SIM_MPS_SERVES");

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
    for (int i = 0; i < view->count; i++) { /* with MIG, a process sees one instance and no more */
        if (view->devices[i]->instances) {
            view->devices[0] = view->devices[i] + (view->devices[i]->instance < 0);
            view->count = 1;
        }
    }
    return view->count ? 0 : NO_DEVICE;
}
