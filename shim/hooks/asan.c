/* gcc's AddressSanitizer refuses to start behind a preloaded library, in case that replaces malloc.
 * This one does not. */
#include "hook.h"

EXPORTED const char *__asan_default_options(void); /* NOLINT */

const char *__asan_default_options(void) /* NOLINT */
{
    return "verify_asan_link_order=0";
}
