// The three ways to fail: an item, a call, the instance.
#ifndef COFFERDAM_FAILURE_H
#define COFFERDAM_FAILURE_H

#include "abi.h"

/// As `CD_FAIL` and `CD_TRY`, but without a place: the SDK's own lines would not help a function's author.
#define CD_REFUSE(...) cd_fail_(NULL, 0, NULL, __VA_ARGS__)
#define CD_PASS(status)                                                                                                \
    do {                                                                                                               \
        if ((status) != CD_OK) return CD_FAILED;                                                                       \
    } while (0)

#define CD_NO_ITEM SIZE_MAX

/// The row, value or group that the function is working on.
extern size_t cd_current_item;

/// Blames the current item for the latest failure. Items must come in order.
void cd_fail_item(void);
/// Ends a call: adds the items' errors to its reply, or replaces the reply if the whole call failed.
void cd_reply_failures(cd_status status, cd_parts *reply);

/// The text with U+FFFD for each byte that is not UTF-8, since the host takes no other.
cd_string cd_mend_utf8(cd_string text);

#endif
