#include "input_form.h"

#include "util/text.h"

#include <string.h>

const char *input_form_decoder(const char *start, size_t length)
{
    static const struct {
        const char *magic, *decoder;
    } forms[] = {{"\x1f\x8b", "zcat"},
                 {"\xfd\x37zXZ", "xzcat"},
                 {"\x28\xb5\x2f\xfd", "zstdcat"},
                 {"BZh", "bzcat"},
                 {"PK\x03\x04", "unzip -p"},
                 {"\x04\x22\x4d\x18", "lz4cat"},
                 {"\xff\xfe", "iconv -f UTF-16 -t UTF-8"},
                 {"\xfe\xff", "iconv -f UTF-16 -t UTF-8"}};
    for (int i = 0; i < COUNT_OF(forms); i++)
        if (length >= strlen(forms[i].magic) &&
            memcmp(start, forms[i].magic, strlen(forms[i].magic)) == 0)
            return forms[i].decoder;
    return NULL;
}

bool input_form_is_document(const char *start, size_t length)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char signs[2] = "";
    int count = 0;
    bool is_spread = false;
    for (size_t i = 0; i < length && count < COUNT_OF(signs); i++) {
        is_spread |= count && start[i] == '\n';
        if (!text_is_space(start[i]) && !(i < 3 && start[i] == byte_order_mark[i]))
            signs[count++] = start[i];
    }
    return signs[0] == '[' ? signs[1] == '{' : signs[0] == '{' && is_spread;
}

void input_form_to_lines(struct document_scan *scan, char *bytes, size_t length)
{
    for (char *at = bytes; at < bytes + length; at++) {
        if (scan->has_closed && *at != '{')
            *at = '\n';
        scan->has_closed = false;
        if (scan->in_string && *at == '\n') { /* this is no JSON after all */
            *scan = (struct document_scan){0};
        } else if (scan->in_string) {
            scan->in_string = scan->is_escaped || *at != '"';
            scan->is_escaped = !scan->is_escaped && *at == '\\';
        } else if (*at == '{') {
            scan->depth++;
        } else if (scan->depth && *at == '}') {
            scan->has_closed = --scan->depth == 0;
        } else if (scan->depth) {
            scan->in_string = *at == '"';
            *at = (char)(*at == '\n' ? ' ' : *at);
        }
    }
}
