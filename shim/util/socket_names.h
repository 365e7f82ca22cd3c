/* Every name by which processes of a node meet, as a printf format. See node_socket.h.
 * A LAUNCH is a job_launch_key, a PROCESS a procfs_name, and a SPACE a procfs_namespace. */
#ifndef GPUAFFINITY_SOCKET_NAMES_H
#define GPUAFFINITY_SOCKET_NAMES_H

/* Markers, which say something by being held. Claims are the same in every release, since jobs of
 * several may share a node. */
#define SOCKET_CLAIM "%.80s/%d"             /* what is claimed, such as a GPU; a slot */
#define SOCKET_LIMITS "terms/%llx/"         /* the hash of a GPU; then a struct shown_limits */
#define SOCKET_TURN "turn/%llx/"            /* the same; then a struct turn */
#define SOCKET_SPARE "spare-of-%d/%s"       /* claimed like a GPU: ranks in all; their lowest GPU */
#define SOCKET_CLAIMANTS "holder/%x/"       /* SPACE; then the id of a process that has claims */
#define SOCKET_MARKER "said/%llx/%llx"      /* LAUNCH; the hash of what a rank tells its peers */
#define SOCKET_NUMBERING "numbering/%s/%d"  /* the rank's PROCESS; the device that 0 means */
#define SOCKET_DEVICE_0 "zero/%s/%s"        /* LAUNCH; one of the markers in hooks/proof.c */
#define SOCKET_POOL "pool/%s/%s"            /* the parent's PROCESS; a word from rank/pool.c */
#define SOCKET_MPS_LEAVING "mps-leaving/%s" /* the UUID of an exclusive GPU */

/* Names at which somebody listens. */
#define SOCKET_QUEUE "places/"    /* then SPACE, the user and job, and the GPUs in sight */
#define SOCKET_REPORT "report/%s" /* the PROCESS of a `run` whose report is held back */
#define SOCKET_MPS_KEEPER "mps/%x/%llx/%llx" /* SPACE; LAUNCH or ensemble; the hash of the GPUs */
#define SOCKET_SAMPLER "usage/%x/%llx"       /* SPACE; LAUNCH */
#define SOCKET_TASK_SAMPLER "usage/of/%.60s" /* the PROCESS of a task runner */
#define SOCKET_DOCTOR "doctor/%llx"          /* LAUNCH */
#define SOCKET_SELFTEST "selftest/%llx"      /* LAUNCH */

#endif
