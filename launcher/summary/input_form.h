/* What other tools make of a file of reports: compressed, or saved again as one JSON document. */
#ifndef GPUAFFINITY_INPUT_FORM_H
#define GPUAFFINITY_INPUT_FORM_H

#include <stdbool.h>
#include <stddef.h>

/* If a file that starts so is not plain text: the program that prints it as that. Else NULL. */
const char *input_form_decoder(const char *start, size_t length);

/* Whether it starts like an array of objects, or like an object that is spread over lines. */
bool input_form_is_document(const char *start, size_t length);

/* Starts as {0}, for each file. */
struct document_scan {
    int depth;
    bool in_string, is_escaped, has_closed;
};
/* Changes the next bytes of such a document so that each outermost object is one line. */
void input_form_to_lines(struct document_scan *scan, char *bytes, size_t length);

#endif
