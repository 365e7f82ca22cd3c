#include "machine.h"

#include "util/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static struct sim_machine machine;

static const char *setting(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

static const char *next_item(const char *list)
{
    list += strcspn(list, ",");
    return list + (*list != '\0');
}

bool sim_lists(const char *variable, int number)
{
    for (const char *item = setting(variable, ""); *item; item = next_item(item))
        if (strtol(item, NULL, 10) == number)
            return true;
    return false;
}

/* The N of "key=N" in the variable's list, or 0. */
static int value_of(const char *variable, const char *key)
{
    for (const char *item = setting(variable, ""); *item; item = next_item(item))
        if (strncmp(item, key, strlen(key)) == 0 && item[strlen(key)] == '=')
            return (int)strtol(item + strlen(key) + 1, NULL, 10);
    return 0;
}

int sim_number(const char *variable, int fallback)
{
    const char *value = getenv(variable);
    return value ? (int)strtol(value, NULL, 10) : fallback;
}

int sim_failure(const char *function)
{
    return value_of("SIM_FAIL", function);
}

const char *sim_name(const struct sim_device *device)
{
    if (getenv("SIM_LAST_IS_FASTEST") && device->gpu == machine.devices[machine.count - 1].gpu)
        return "Faster simulated GPU";
    return setting("SIM_NAME", "Simulated GPU");
}

static void add(struct sim_device device)
{
    /* Separate simulated nodes get separate UUIDs, so their claims do not meet. */
    unsigned node = 0;
    for (const char *at = setting("SIM_RECORD", ""); *at; at++)
        node = 31 * node + (unsigned char)*at;
    snprintf(device.uuid, sizeof device.uuid, "%s-%02xab%04x-51a0-4000-8000-0000%08x",
             device.instance < 0 ? "GPU" : "MIG", device.gpu, device.instance + 1, node);
    if (device.instance >= 0)
        snprintf(device.label, sizeof device.label, "%d.%d", device.gpu, device.instance);
    if (machine.count < SIM_MOST_DEVICES)
        machine.devices[machine.count++] = device;
}

static void build_machine(void)
{
    const char *addresses = setting("SIM_PCI", "");
    for (int gpu = 0; gpu < strtol(setting("SIM_GPUS", "4"), NULL, 10); gpu++) {
        struct sim_device device = {
            .gpu = gpu, .instance = -1, .denied = sim_lists("SIM_DENIED", gpu)};
        snprintf(device.label, sizeof device.label, "%d", gpu);
        if (*addresses)
            snprintf(device.pci, sizeof device.pci, "%.*s", (int)strcspn(addresses, ","),
                     addresses);
        else
            snprintf(device.pci, sizeof device.pci, "%04X:%02X:00.0", gpu / 8,
                     0x1a + 0x10 * (gpu % 8));
        addresses = next_item(addresses);
        device.compute_mode = sim_lists("SIM_PROHIBITED", gpu)  ? 2
                              : sim_lists("SIM_EXCLUSIVE", gpu) ? 3
                                                                : 0;
        device.instances = value_of("SIM_MIG", device.label);
        for (; device.instance < device.instances; device.instance++)
            add(device);
    }
}

const struct sim_machine *sim_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, build_machine);
    return &machine;
}

static int open_in_record(const char *name, int flags)
{
    char path[PATH_MAX];
    if (!getenv("SIM_RECORD"))
        return -1;
    snprintf(path, sizeof path, "%s/%s", getenv("SIM_RECORD"), name);
    return open(path, flags | O_CREAT | O_CLOEXEC, 0666);
}

void sim_record(const char *event, const char *gpu)
{
    static const char *const variables[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID",
                                            "CUDA_VISIBLE_DEVICES", "SIM_TAG"};
    char line[8192];
    int length = snprintf(line, sizeof line, "{\"event\":\"%s\",\"pid\":%d,\"gpu\":\"%s\"", event,
                          getpid(), gpu ? gpu : "");
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (getenv(variables[i]))
            length += snprintf(line + length, sizeof line - length, ",\"%s\":\"%.1000s\"",
                               variables[i], getenv(variables[i]));
    length += snprintf(line + length, sizeof line - length, ",\"ms\":%lld}\n", clock_ms());
    int record = open_in_record("record", O_WRONLY | O_APPEND);
    if (record >= 0 && (write(record, line, length) != length || close(record) != 0))
        abort();
}

bool sim_occupy(const struct sim_device *device, bool exclusively, int *descriptor)
{
    int lock = *descriptor = open_in_record(device->uuid, O_RDWR);
    if (lock < 0 ||
        fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = exclusively ? F_WRLCK : F_RDLCK}) == 0)
        return true;
    close(lock);
    return false;
}

bool sim_is_occupied(const struct sim_device *device)
{
    struct flock holder = {.l_type = F_WRLCK};
    int lock = open_in_record(device->uuid, O_RDWR);
    bool is_locked =
        lock >= 0 && fcntl(lock, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    if (lock >= 0)
        close(lock);
    return is_locked || sim_lists("SIM_BUSY", device->gpu);
}
