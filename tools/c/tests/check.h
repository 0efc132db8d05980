/* What the test programs share. A check that fails ends the program with its line. */
#define _POSIX_C_SOURCE 200809L
#include <ringbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition, \
                    ringbus_error_message()); \
            exit(1); \
        } \
    } while (0)
#define OK(call) CHECK((call) == RINGBUS_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(ringbus_error_message(), words))

#define PATIENCE_MS 60000
#define S ringbus_cstr

static inline bool is(ringbus_str text, const char *expected) {
    return text.length == strlen(expected) && memcmp(text.data, expected, text.length) == 0;
}

static inline ringbus_channel *open_main(const char *target, const ringbus_connect_options *options) {
    ringbus_realm *realm;
    ringbus_channel *channel;
    OK(ringbus_connect(target, options, &realm));
    OK(ringbus_channel_open(realm, "main", &channel));
    ringbus_realm_close(realm);
    return channel;
}

/* Overwrites all that the 64 KiB ring holds. */
static inline void lap(ringbus_publisher *publisher) {
    static const char filler[4000];
    for (int i = 0; i < 40; i++)
        OK(ringbus_publisher_send(publisher, S("filler"), filler, sizeof filler, NULL, NULL));
}
