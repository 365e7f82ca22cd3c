/* Makes Open MPI forward variables. It has two ways, -x and the parameter mca_base_env_list;
 * version 4 aborts if it meets both, wherever each came from. */
#ifndef GPUAFFINITY_FORWARD_OPEN_MPI_H
#define GPUAFFINITY_FORWARD_OPEN_MPI_H

#include "common/launcher_line.h"

void forward_open_mpi(struct launcher_line *line);

#endif
