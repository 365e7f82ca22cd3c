#include "gpu_load.h"

void gpu_load_add(struct gpu_load *load, struct gpu_use use, bool under_mps)
{
    load->claims = use.claims > load->claims ? use.claims : load->claims;
    load->all_claims += use.claims;
    load->is_full |= use.cap && use.claims >= use.cap;
    /* An MPS server is a process too, and lets many into an exclusive GPU. */
    load->has_stranger |= use.has_process && !use.claims && !under_mps;
    load->is_blocked |= use.is_exclusive && (use.claims || use.has_process) && !under_mps;
}

bool gpu_load_is_lighter(struct gpu_load a, struct gpu_load b)
{
    if (a.is_blocked != b.is_blocked)
        return b.is_blocked;
    if (a.is_full != b.is_full)
        return b.is_full;
    if (a.claims != b.claims)
        return a.claims < b.claims;
    return a.has_stranger != b.has_stranger ? b.has_stranger : a.all_claims < b.all_claims;
}
