/* Publishing with each policy, and reading: properties, selections, starts, bookmarks and gaps. */
#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

static ringbus_channel *channel;
static ringbus_publisher *publisher;
static ringbus_message message;
static ringbus_gap gap;
static ringbus_bookmark second;

static void publish_six(void) {
    ringbus_metadata *metadata;
    ringbus_batch *batch;
    ringbus_background *background;
    ringbus_bookmark last;
    uint64_t ticket;

    OK(ringbus_metadata_new(&metadata));
    OK(ringbus_metadata_set_integer(metadata, "forgotten", 1));
    ringbus_metadata_clear(metadata);
    OK(ringbus_metadata_set_string(metadata, "place", S("Kr\xc3\xadti")));
    OK(ringbus_metadata_set_integer(metadata, "depth", -7));
    OK(ringbus_metadata_set_float(metadata, "mag", 4.5));
    OK(ringbus_metadata_set_boolean(metadata, "felt", true));

    OK(ringbus_publisher_send(publisher, S("inline"), "a\0b", 3, metadata, NULL));
    OK(ringbus_publisher_send_synced(publisher, S("synced.\xc3\xa9"), NULL, 0, NULL, &second));
    CHECK(ringbus_bookmark_seq(second) == 2);

    OK(ringbus_batch_new(&batch));
    OK(ringbus_batch_add(batch, S("batch.a"), "3", 1, NULL));
    CHECK(ringbus_batch_size(batch) == 13);
    OK(ringbus_batch_add(batch, S("batch.b"), "4", 1, metadata));
    CHECK(ringbus_batch_count(batch) == 2);
    OK(ringbus_publisher_send_batch(publisher, batch, &last));
    CHECK(ringbus_bookmark_seq(last) == 4);
    ringbus_batch_clear(batch);
    FAILS(ringbus_publisher_send_batch(publisher, batch, NULL), RINGBUS_INVALID_INPUT, "empty");
    ringbus_batch_free(batch);

    OK(ringbus_background_open(channel, NULL, RINGBUS_FOREVER, &background));
    OK(ringbus_background_send(background, S("background"), "5", 1, NULL, NULL));
    OK(ringbus_background_flush(background, PATIENCE_MS, &last));
    CHECK(ringbus_bookmark_seq(last) == 5);
    OK(ringbus_background_send(background, S("background"), "6", 1, metadata, &ticket));
    OK(ringbus_background_close(background, PATIENCE_MS, &last));
    CHECK(ticket == 2 && ringbus_bookmark_seq(last) == 6);
    ringbus_metadata_free(metadata);
}

static void expect(ringbus_selection selection, ringbus_start start, const char *seqs) {
    ringbus_reader *reader;
    OK(ringbus_reader_open(channel, &selection, &start, &reader));
    for (; *seqs; seqs++) {
        OK(ringbus_reader_next(reader, 0, &message, &gap));
        CHECK(message.seq == (uint64_t)(*seqs - '0'));
    }
    CHECK(ringbus_reader_next(reader, 1, &message, &gap) == RINGBUS_IDLE);
    ringbus_reader_close(reader);
}

static void select_and_start(void) {
    ringbus_selection all = {0};
    ringbus_start oldest = {.kind = RINGBUS_START_OLDEST}, after = {.kind = RINGBUS_START_AFTER};
    char word[RINGBUS_BOOKMARK_TEXT_SIZE];

    expect(all, oldest, "123456");
    expect((ringbus_selection){.match = "^ba", .reject = "\\.a"}, oldest, "456");
    expect((ringbus_selection){.filter = "mag > 4 AND felt"}, oldest, "146");
    expect(all, (ringbus_start){0}, "");
    expect(all, (ringbus_start){.kind = RINGBUS_START_AT, .value = 4}, "456");
    expect(all, (ringbus_start){.kind = RINGBUS_START_LAST, .value = 2}, "56");
    expect(all, (ringbus_start){.kind = RINGBUS_START_SINCE, .value = 5}, "123456");
    OK(ringbus_bookmark_format(second, word, sizeof word));
    OK(ringbus_bookmark_parse(word, &after.bookmark));
    expect(all, after, "3456");
}

static void read_properties(void) {
    ringbus_value value;
    ringbus_str name;

    OK(ringbus_message_property(&message, "place", &value));
    CHECK(value.kind == RINGBUS_VALUE_STRING && is(value.string, "Kr\xc3\xadti"));
    OK(ringbus_message_property(&message, "mag", &value));
    CHECK(value.kind == RINGBUS_VALUE_FLOAT && value.floating == 4.5);
    OK(ringbus_message_property(&message, "forgotten", &value));
    CHECK(value.kind == RINGBUS_VALUE_NONE);
    OK(ringbus_message_property_at(&message, 1, &name, &value));
    CHECK(is(name, "depth") && value.kind == RINGBUS_VALUE_INTEGER && value.integer == -7);
    OK(ringbus_message_property_at(&message, 3, NULL, &value));
    CHECK(value.kind == RINGBUS_VALUE_BOOLEAN && value.boolean);
    OK(ringbus_message_property_at(&message, 4, NULL, &value));
    CHECK(value.kind == RINGBUS_VALUE_NONE);
}

static void read_and_be_lapped(void) {
    ringbus_reader *reader;
    ringbus_start start = {.kind = RINGBUS_START_OLDEST};

    OK(ringbus_reader_open(channel, NULL, &start, &reader));
    OK(ringbus_reader_next(reader, RINGBUS_FOREVER, &message, &gap));
    CHECK(is(message.type_name, "inline") && message.time_ns > 0);
    CHECK(message.size == 3 && memcmp(message.payload, "a\0b", 3) == 0);
    read_properties();
    OK(ringbus_reader_next(reader, 0, &message, &gap));
    CHECK(is(message.type_name, "synced.\xc3\xa9") && message.size == 0);

    start = (ringbus_start){.kind = RINGBUS_START_AT, .value = 99};
    CHECK(ringbus_reader_seek(reader, &start) == RINGBUS_AHEAD_OF_RING);
    start = (ringbus_start){.kind = RINGBUS_START_AFTER};
    CHECK(ringbus_reader_seek(reader, &start) == RINGBUS_FOREIGN_BOOKMARK);
    OK(ringbus_reader_seek(reader, &(ringbus_start){0}));

    lap(publisher);
    FAILS(ringbus_reader_next(reader, 0, &message, &gap), RINGBUS_GAP, "missed");
    CHECK(gap.first == 7 && gap.count == gap.last - 6 && gap.reason == RINGBUS_GAP_OVERWRITTEN);
    OK(ringbus_reader_next(reader, 0, &message, &gap));
    CHECK(message.seq == gap.last + 1);
    ringbus_reader_close(reader);
}

static bool copy_until_c(const ringbus_message *next, void *text) {
    strncat(text, next->payload, next->size);
    return *(const char *)next->payload != 'c';
}

static void send_and_read_in_bulk(void) {
    char text[16] = "";
    ringbus_reader *reader;
    ringbus_batch *batch;

    OK(ringbus_reader_open(channel, NULL, &(ringbus_start){0}, &reader));
    OK(ringbus_batch_new(&batch));
    FAILS(ringbus_batch_add_array(batch, S("t"), "", 4, SIZE_MAX / 2, NULL), RINGBUS_INVALID_INPUT, "size");
    OK(ringbus_batch_add_array(batch, S("t"), "abcdef", 2, 3, NULL));
    OK(ringbus_publisher_send_batch(publisher, batch, NULL));
    CHECK(ringbus_batch_add_array(batch, S("t"), NULL, 0, SIZE_MAX, NULL) == RINGBUS_TOO_LARGE);
    ringbus_batch_free(batch);

    OK(ringbus_reader_for_each(reader, 0, copy_until_c, text, &gap));
    CHECK(strcmp(text, "abcd") == 0);
    CHECK(ringbus_reader_for_each(reader, 0, copy_until_c, text, &gap) == RINGBUS_IDLE);
    CHECK(strcmp(text, "abcdef") == 0);
    lap(publisher);
    FAILS(ringbus_reader_for_each(reader, 0, copy_until_c, text, &gap), RINGBUS_GAP, "missed");
    FAILS(ringbus_reader_for_each(reader, 0, NULL, text, &gap), RINGBUS_INVALID_INPUT, "handler");
    ringbus_reader_close(reader);
}

static void fork_and_publish(void) {
    int status;
    if (fork() == 0) {
        CHECK(ringbus_publisher_send(publisher, S("child"), "", 0, NULL, NULL) == RINGBUS_FORKED);
        ringbus_publisher_close(publisher);
        OK(ringbus_publisher_open(channel, &publisher));
        OK(ringbus_publisher_send(publisher, S("child"), "", 0, NULL, NULL));
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    OK(ringbus_publisher_send(publisher, S("parent"), "", 0, NULL, NULL));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    channel = open_main(argv[1], NULL);
    OK(ringbus_publisher_open(channel, &publisher));
    publish_six();
    select_and_start();
    read_and_be_lapped();
    send_and_read_in_bulk();
    fork_and_publish();
    ringbus_publisher_close(publisher);
    ringbus_channel_close(channel);
    return 0;
}
