/* The stand-in driver's side of the stand-in MPS daemon. */
#ifndef SIM_MPS_CLIENT_H
#define SIM_MPS_CLIENT_H

#include "machine.h"

#include <sys/un.h>

enum sim_mps_verb { SIM_MPS_JOIN, SIM_MPS_CONTEXT, SIM_MPS_QUIT };

/* Both a question and its answer. */
struct sim_mps_message {
    int verb, result;
    int gpu, connections; /* of a context: its place in the machine's devices, and what it takes */
    int served[SIM_MOST_DEVICES], served_count; /* places in the machine's devices */
};

/* Of a file in the pipe directory. The path is empty if it does not fit. */
struct sockaddr_un sim_mps_address(const char *name);

/* False if no daemon answers. The connection stays open, as a client's does. */
bool sim_mps_ask(struct sim_mps_message *message);

#endif
