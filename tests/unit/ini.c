#include "unit.h"

#include "config/ini.h"

static const char *summary(struct settings settings)
{
    struct text text = text_new(arena);
    struct list map = settings_list(arena, &settings, KEY_MAP);
    text_printf(&text, "policy %d strict %d count %d map", settings.of[KEY_POLICY].word,
                settings.of[KEY_STRICT].word, settings_count(&settings, KEY_GPUS_PER_RANK));
    for (int i = 0; i < map.entry_count; i++) {
        struct number_set entry = list_numbers(arena, &map, map.entries[i]);
        text_printf(&text, " [%s]", entry.count ? number_set_format(arena, &entry) : "");
    }
    return text.data;
}

#define HEAD "policy = first-free\nstrict = yes\ngpus-per-rank = 2\n"

static const char *const typed_files[] = {
    HEAD "[host n1]\nmap = 3,none,0+2\n",
    "\xef\xbb\xbfpolicy=first-free\r\nstrict=yes\r\ngpus-per-rank=2\r\n[host n1]\r\nmap=3,none,0+2",
    "policy=first-free\rstrict=on\rgpus-per-rank=2\rmap=3,none,0+2\r",
    "\n\n  POLICY\t=\tFirst_Free  \n\tStrict = TRUE\n    gpus_per_rank = 02\n [ HOST  N1 ]\n Map = "
    "3, NONE , 0 + 2,\n",
    "# caf\xc3\xa9 \xe9 it's\n; x = [\npolicy = first-free # don't\nstrict = 1;why\ngpus-per-rank "
    "= 2#2\n"
    "[host n1] ; [x]\nmap = 3,none,0+2; the last\n",
    "policy = \"first-free\"\nstrict = 'yes' # \"\ngpus-per-rank = \"2\"\n[host \"n1\"]\nmap = \"3 "
    "none 0+2\"",
    HEAD "map\xc2\xa0=\xc2\xa0\xe2\x80\x9c"
         "3,none,0+2\xe2\x80\x9d",
    HEAD "[host x, n[0-9].example.*]\nmap = 3,none,0+2\n[host n2]\nmap = 0\n[program "
         "other]\nstrict = no",
    HEAD "[program a solv*]\nmap = 1\n[library libquda*]\nmap = 3,none,0+2",
};

UNIT_EACH(a_typed_file_reads_like_a_clean_one, COUNT_OF(typed_files))
{
    struct settings settings = settings_from(typed_files[_i]);
    ck_assert_pstr_eq(error_text(), NULL);
    ck_assert_str_eq(summary(settings), "policy 2 strict 1 count 2 map [3] [] [0,2]");
}

static const struct {
    const char *content, *start, *cure;
} bad_files[] = {
    {"\npolicy = blok", "t.conf:2: policy = 'blok'", "use local-rank, block"},
    {"a\nb", "t.conf:1: 'a'", "key = value"},
    {"policy: block", "t.conf:1: 'policy: block'", "key = value"},
    {"polcy = block", "t.conf:1: 'polcy'", "nearest is 'policy'"},
    {"policy =", "t.conf:1: policy = ''", "missing"},
    {"policy = block # ok\n  block", "t.conf:2", "key = value"},
    {"[host n2]\nmethod = hide", "t.conf:2: method = 'hide'", "mask"},
    {"[general]", "t.conf:1: '[general]'", "[host NAME...]"},
    {"[host]", "t.conf:1", "[host NAME...]"},
    {"[host n1", "t.conf:1", "[host NAME...]"},
    {"[", "t.conf:1", "[host NAME...]"},
    {"[host n1] map = 1", "t.conf:1", "line of its own"},
    {"[program ./app]", "t.conf:1", "leave out the directory"},
    {"map = 0;1", "t.conf:1: map = '0;1'", "comma"},
    {"map = 0; 1", "t.conf:1: map = '0; 1'", "comma"},
    {"map = 0 ;1", "t.conf:1", "3,2,1,0"},
    {"map = 0 ; 1 ; 2", "t.conf:1", "3,2,1,0"},
    {"nic = mlx5_0;mlx5_1", "t.conf:1", "comma"},
    {"map = 0,,1", "t.conf:1", "number is missing"},
    {"map = O,1", "t.conf:1", "misspelt"},
    {"map = -1", "t.conf:1", "none"},
    {"map = 1.0", "t.conf:1", "comma"},
    {"map = 3-0", "t.conf:1", "backwards"},
    {"map = 0-1+2", "t.conf:1", "comma"},
    {"map = \"0,1", "t.conf:1", "3,2,1,0"},
    {"map = 99999999999", "t.conf:1", "too large"},
    {"map = 0-65536", "t.conf:1", "65,536"},
    {"devices = 0-40000,0-40000", "t.conf:1", "65,536"},
    {"cpus = 0-2147483647", "t.conf:1", "65,536"},
    {"cpus = 0:", "t.conf:1", "0-15:16-31"},
    {"devices = GPU-", "t.conf:1", "cut short"},
    {"cpu-ranks = last", "t.conf:1", "colon"},
    {"gpus-per-rank = 0", "t.conf:1", "positive"},
    {"nic = mlx5_0:1", "t.conf:1", "port"},
    {"export = A", "t.conf:1", "NAME=value"},
    {"export = A=\"x", "t.conf:1", "not closed"},
    {"export = A=%d", "t.conf:1", "%%"},
    {"export = CUDA_VISIBLE_DEVICES=0", "t.conf:1", "devices"},
    {"report-file = x%", "t.conf:1", "%h"},
    {"local-rank-var = $RANK", "t.conf:1", "without the $"},
    {"\xff\xfe", "t.conf: ", "UTF-16"},
};

UNIT_EACH(a_bad_file_names_line_value_and_cure, COUNT_OF(bad_files))
{
    settings_from(bad_files[_i].content);
    assert_contains(error_text(), bad_files[_i].start);
    assert_contains(error_text(), bad_files[_i].cure);
}

UNIT_EACH(utf16_is_named_even_without_a_mark, 3)
{
    const char *contents[] = {"m\0a\0p\0", "\0m\0a\0p", "map=\0x"};
    ini_read(arena, contents[_i], 6, (struct origin){LAYER_USER, "t.conf", 0}, NULL, NULL, NULL,
             diagnostics);
    assert_contains(error_text(), _i < 2 ? "UTF-16" : "binary");
}

UNIT(sixteen_uuids_fit_on_a_line)
{
    struct text line = text_new(arena);
    for (int i = 0; i < 16; i++)
        text_printf(&line, "%sGPU-%08x-ac51-b7d3-a2f8-106f0349643f", i ? ", " : "devices = ", i);
    struct settings settings = settings_from(line.data);
    struct list devices = settings_list(arena, &settings, KEY_DEVICES);
    ck_assert_int_eq(devices.item_count, 16);
    ck_assert_str_eq(devices.items[15].name, "GPU-0000000f-ac51-b7d3-a2f8-106f0349643f");
}

UNIT(the_longest_list_is_accepted_and_checking_expands_nothing)
{
    struct list list = {0};
    ck_assert_ptr_null(list_parse(NULL, LIST_MAP, "0-65535", &list));
    ck_assert(list.entry_count == LIST_LIMIT && !list.items && !list.entries);
}

UNIT(of_map_and_policy_the_later_wins)
{
    ck_assert_str_eq(summary(settings_from("map = 1\npolicy = block")),
                     "policy 1 strict 0 count 1 map");
    ck_assert_str_eq(summary(settings_from("policy = block\nmap = 1-2")),
                     "policy 1 strict 0 count 1 map [1] [2]");
}

UNIT(free_text_keeps_its_hashes_and_semicolons)
{
    struct settings settings =
        settings_from("export = X=0\nexport = none\nexport = A=x;y#z, \"B=1 # 2\" C='\"' # no\n"
                      "report-file = /a b/c#d ; no");
    ck_assert_int_eq(settings.exports.item_count, 3);
    ck_assert_str_eq(settings.exports.items[0].name, "A=x;y#z");
    ck_assert_str_eq(settings.exports.items[1].name, "B=1 # 2");
    ck_assert_str_eq(settings.exports.items[2].name, "C=\"");
    ck_assert_str_eq(settings.of[KEY_REPORT_FILE].text, "/a b/c#d");
}

UNIT(json_strings_are_valid_utf8)
{
    struct text text = text_new(arena);
    text_json(&text, "\"\\\n\x7f\xc3\xa9\xf0\x9f\x98\x80 \xc0\x80 \xed\xa0\x80 \xe2\x82");
    ck_assert_str_eq(text.data, "\"\\\"\\\\\\u000a\x7f\xc3\xa9\xf0\x9f\x98\x80 \\ufffd\\ufffd "
                                "\\ufffd\\ufffd\\ufffd \\ufffd\\ufffd\"");
}
