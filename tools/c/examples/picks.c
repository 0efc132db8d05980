/* Publishes a pick, reads the picks that are new since its last run, and works off a subscriber.
 * It is both C and C++.
 *
 *   cc picks.c $(pkg-config --cflags --libs ringbus) -o picks
 *   ./picks ~/.local/state/ringbus picks.bookmark
 */
#include <inttypes.h>
#include <ringbus.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(ringbus_status status) {
    if (status != RINGBUS_OK) {
        fprintf(stderr, "picks: %s\n", ringbus_error_message());
        exit(1);
    }
}

static void publish(const ringbus_channel *channel) {
    const char *pick = "P 12:00:03.120";
    ringbus_publisher *publisher;
    ringbus_metadata *metadata;

    check(ringbus_publisher_open(channel, &publisher));
    check(ringbus_metadata_new(&metadata));
    check(ringbus_metadata_set_float(metadata, "mag", 4.6));
    check(ringbus_publisher_send(publisher, ringbus_cstr("pick.CI.PAS"), pick, strlen(pick),
                                 metadata, NULL));
    ringbus_metadata_free(metadata);
    ringbus_publisher_close(publisher);
}

static void read_new(const ringbus_channel *channel, const char *bookmark_path) {
    ringbus_selection selection = {"^pick\\.", NULL, "mag >= 4.5"};
    ringbus_start start = {RINGBUS_START_OLDEST, 0, {{0}}};
    ringbus_bookmark_file *file;
    ringbus_bookmark bookmark;
    ringbus_reader *reader;
    ringbus_message message;
    ringbus_gap gap;
    ringbus_status status;

    check(ringbus_bookmark_file_open(bookmark_path, &file));
    check(ringbus_bookmark_file_load(file, &start));
    check(ringbus_reader_open(channel, &selection, &start, &reader));
    while ((status = ringbus_reader_next(reader, 0, &message, &gap)) != RINGBUS_IDLE) {
        if (status == RINGBUS_GAP) {
            printf("missed %" PRIu64 " to %" PRIu64 "\n", gap.first, gap.last);
            continue;
        }
        check(status);
        printf("read %" PRIu64 " %.*s: %.*s\n", message.seq, (int)message.type_name.length,
               message.type_name.data, (int)message.size, (const char *)message.payload);
    }
    /* Only when the work is done, so that a crash repeats it and does not lose it. */
    check(ringbus_reader_bookmark(reader, &bookmark));
    check(ringbus_bookmark_file_save(file, bookmark));
    ringbus_reader_close(reader);
    ringbus_bookmark_file_close(file);
}

static void work(const ringbus_channel *channel) {
    ringbus_subscriber *worker;
    ringbus_taken *taken;
    ringbus_message message;
    ringbus_gap gap;
    ringbus_status status;
    uint32_t tries;

    check(ringbus_subscriber_open(channel, "archiver", &worker));
    check(ringbus_subscriber_take(worker, 100, RINGBUS_FOREVER, &taken));
    while ((status = ringbus_taken_next(taken, &message, &gap, &tries)) != RINGBUS_IDLE) {
        if (status == RINGBUS_GAP) {
            printf("%s\n", ringbus_error_message());
            continue;
        }
        check(status);
        printf("took %" PRIu64 " on try %" PRIu32 "\n", message.seq, tries);
        check(ringbus_subscriber_ack(worker, &message.seq, 1));
    }
    ringbus_taken_free(taken);
    ringbus_subscriber_close(worker);
}

int main(int argc, char **argv) {
    ringbus_realm *realm;
    ringbus_channel *channel;
    ringbus_status added;

    if (argc != 3) {
        fprintf(stderr, "usage: picks DIRECTORY BOOKMARK-FILE\n");
        return 2;
    }
    check(ringbus_connect(argv[1], NULL, &realm));
    check(ringbus_channel_open(realm, "main", &channel));
    added = ringbus_channel_add_subscriber(channel, "archiver", NULL);
    if (added != RINGBUS_ALREADY_EXISTS) check(added);

    publish(channel);
    read_new(channel, argv[2]);
    work(channel);

    ringbus_channel_close(channel);
    ringbus_realm_close(realm);
    return 0;
}
