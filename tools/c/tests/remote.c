/* TLS and a token; and what clients are told when the server, whose id is given, is killed. */
#include "check.h"

#include <signal.h>

int main(int argc, char **argv) {
    ringbus_connect_options options = {.token = "not the right token", .tls_ca = "server.pem"};
    ringbus_realm *realm;
    ringbus_channel *channel;
    ringbus_background *background;
    ringbus_reader *reader;
    ringbus_message message;
    ringbus_gap gap;
    uint64_t first, last;

    CHECK(argc == 3);
    FAILS(ringbus_connect(argv[1], &options, &realm), RINGBUS_DENIED, "token");
    options.token = "0123456789abcdef0123456789abcdef";
    channel = open_main(argv[1], &options);
    OK(ringbus_reader_open(channel, NULL, &(ringbus_start){0}, &reader));
    OK(ringbus_background_open(channel, &(ringbus_backlog){.messages = 2}, 0, &background));
    OK(ringbus_background_send(background, S("far"), "1", 1, NULL, NULL));
    OK(ringbus_background_flush(background, PATIENCE_MS, NULL));
    OK(ringbus_reader_next(reader, PATIENCE_MS, &message, &gap));
    CHECK(is(message.type_name, "far"));
    OK(ringbus_reader_outage(reader));

    CHECK(kill(atoi(argv[2]), SIGKILL) == 0);
    while (ringbus_reader_outage(reader) == RINGBUS_OK)
        CHECK(ringbus_reader_next(reader, 10, &message, &gap) == RINGBUS_IDLE);
    OK(ringbus_background_send(background, S("far"), "2", 1, NULL, NULL));
    OK(ringbus_background_send(background, S("far"), "3", 1, NULL, NULL));
    CHECK(ringbus_background_send(background, S("far"), "4", 1, NULL, NULL) == RINGBUS_TIMED_OUT);
    FAILS(ringbus_background_close(background, 10, NULL), RINGBUS_TIMED_OUT, "2 to 3");
    CHECK(ringbus_error_unconfirmed(&first, &last) && first == 2 && last == 3);
    ringbus_reader_close(reader);
    ringbus_channel_close(channel);
    return 0;
}
