#include "unit.h"

/* The entries of the set, on a node with four GPUs and on one where NVML cannot tell. */
static const struct {
    const char *list, *with_nvml, *without;
} cases[] = {
    {NULL, "0|1|2|3", ""},
    {"", "", ""},
    {"-1", "", ""},
    {"all", "", ""},
    {"NoDevFiles", "", ""},
    {"2", "2", "2"},
    {"3,1", "3|1", "3|1"},
    {"00, 1,2 ,3abc,", "00| 1|2 |3abc", "00| 1|2 |3abc"},
    {"0,-1,2", "0", "0"},
    {"0,,2", "0", "0"},
    {"1,4,2", "1", "1|4|2"},
    {"4,0", "", "4|0"},
    {"99999999999", "", ""},
    {"0,GPU-1a", "0", "0"},
    {"GPU-1a,0", "GPU-1a", "GPU-1a"},
    {"GPU-3a-0000,gpu-0A", "GPU-3a-0000|gpu-0A", "GPU-3a-0000|gpu-0A"},
    {"GPU-1a,GPU-ff,GPU-2a", "GPU-1a", "GPU-1a|GPU-ff|GPU-2a"},
    {"MIG-GPU-1a/7/0,MIG-55", "MIG-GPU-1a/7/0|MIG-55", "MIG-GPU-1a/7/0|MIG-55"},
    {"1,01,2", "1|2", "1|2"},
    {"GPU-1a,GPU-1A", "GPU-1a", "GPU-1a"},
};

static const char *entries(struct gpu_set set)
{
    struct text text = text_new(arena);
    for (int i = 0; i < set.granted.count; i++)
        text_join(&text, "|", set.granted.items[i].entry);
    return text.data;
}

UNIT_EACH(inherited_lists, COUNT_OF(cases))
{
    struct gpu_list node = some_gpus(4);
    ck_assert_str_eq(entries(gpu_set_build(arena, cases[_i].list, &node, false, diagnostics)),
                     cases[_i].with_nvml);
    ck_assert_str_eq(entries(gpu_set_build(arena, cases[_i].list, NULL, false, diagnostics)),
                     cases[_i].without);
    ck_assert_int_eq(diagnostics->count, _i >= COUNT_OF(cases) - 2); /* the repeats */
}

UNIT(mps_and_mig_use_uuids_and_prohibited_gpus_are_passed_over)
{
    struct gpu_list node = some_gpus(3);
    node.items[0].compute_mode = COMPUTE_PROHIBITED;
    ck_assert_str_eq(entries(gpu_set_build(arena, NULL, &node, false, diagnostics)), "1|2");
    ck_assert_str_eq(entries(gpu_set_build(arena, NULL, &node, true, diagnostics)),
                     "GPU-1a-0000|GPU-2a-0000");
    ck_assert_str_eq(entries(gpu_set_build(arena, "2,1", &node, true, diagnostics)), "2|1");

    node.items[1].in_mig_mode = true;
    node.items[2] = (struct gpu){.index = 1, .uuid = "MIG-7", .is_instance = true};
    ck_assert_str_eq(entries(gpu_set_build(arena, NULL, &node, false, diagnostics)), "MIG-7");
    ck_assert_str_eq(entries(gpu_set_build(arena, "GPU-1a", &node, false, diagnostics)), "MIG-7");
}

UNIT(pci_addresses_take_the_kernels_form)
{
    ck_assert_str_eq(gpu_pci_address(arena, "00000035:0A:00.0"), "0035:0a:00.0");
    ck_assert_ptr_null(gpu_pci_address(arena, "41:00.0"));
    ck_assert_int_lt(gpu_compare_pci("ffff:00:00.0", "10000:00:00.0"), 0);
}
