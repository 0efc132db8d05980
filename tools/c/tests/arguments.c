/* NULL, bad UTF-8 and values out of range are errors that name the argument. */
#include "check.h"

#define INVALID(call, words) FAILS(call, RINGBUS_INVALID_INPUT, words)
#define NO(name, call) INVALID(call, "`" name "` is NULL")

static ringbus_realm *realm;
static ringbus_channel *channel;
static ringbus_publisher *publisher;
static ringbus_background *background;
static ringbus_reader *reader;
static ringbus_subscriber *subscriber;
static ringbus_taken *taken;
static ringbus_bookmark_file *file;
static ringbus_bookmark bookmark;
static ringbus_message message;
static ringbus_gap gap;
static ringbus_start start;
static ringbus_value value;

static void pass_no_handles(void) {
    NO("target", ringbus_connect(NULL, NULL, &realm));
    NO("realm", ringbus_channel_open(NULL, "main", &channel));
    NO("channel", ringbus_publisher_open(NULL, &publisher));
    NO("channel", ringbus_background_open(NULL, NULL, 0, &background));
    NO("channel", ringbus_reader_open(NULL, NULL, &start, &reader));
    NO("channel", ringbus_subscriber_open(NULL, "s", &subscriber));
    NO("channel", ringbus_channel_add_subscriber(NULL, "s", NULL));
    NO("publisher", ringbus_publisher_send_synced(NULL, S("t"), "", 0, NULL, NULL));
    NO("background", ringbus_background_send(NULL, S("t"), "", 0, NULL, NULL));
    NO("batch", ringbus_batch_new(NULL));
    NO("batch", ringbus_batch_add(NULL, S("t"), "", 0, NULL));
    NO("metadata", ringbus_metadata_set_integer(NULL, "n", 1));
    NO("reader", ringbus_reader_next(NULL, 0, &message, &gap));
    NO("message", ringbus_message_property(NULL, "n", &value));
    NO("subscriber", ringbus_subscriber_take(NULL, 1, 0, &taken));
    NO("seqs", ringbus_subscriber_ack(NULL, NULL, 1));
    NO("taken", ringbus_taken_next(NULL, &message, &gap, NULL));
    NO("path", ringbus_bookmark_file_open(NULL, &file));
    NO("file", ringbus_bookmark_file_save(NULL, bookmark));
    NO("text", ringbus_bookmark_format(bookmark, NULL, 99));
    OK(ringbus_background_close(NULL, 0, NULL));
    ringbus_reader_close(NULL);
    CHECK(!ringbus_error_unconfirmed(NULL, NULL));
}

static void send_badly(void) {
    char type[40];
    static const char large[65536];

    OK(ringbus_publisher_open(channel, &publisher));
    NO("type_name", ringbus_publisher_send(publisher, S(NULL), "", 0, NULL, NULL));
    NO("payload", ringbus_publisher_send(publisher, S("t"), NULL, 1, NULL, NULL));
    INVALID(ringbus_publisher_send(publisher, S("t"), "", SIZE_MAX, NULL, NULL), "impossible size");
    INVALID(ringbus_publisher_send(publisher, (ringbus_str){"a\0b", 3}, "", 0, NULL, NULL), "type");
    CHECK(ringbus_publisher_send(publisher, S("t"), large, sizeof large, NULL, NULL) == RINGBUS_TOO_LARGE);
    INVALID(ringbus_publisher_set_timeout(publisher, -2), "`timeout_ms` is negative");
    for (size_t length = 1; length <= sizeof type; length++) {
        for (size_t bad = 0; bad < length; bad++) {
            memset(type, 't', sizeof type);
            memset(type + bad, 0x80, 1);
            INVALID(ringbus_publisher_send(publisher, (ringbus_str){type, length}, "", 0, NULL, NULL),
                    "`type_name` is not UTF-8");
        }
    }
    ringbus_publisher_close(publisher);
}

static void read_badly(void) {
    char word[8];

    INVALID(ringbus_reader_open(channel, &(ringbus_selection){.match = "("}, &start, &reader), "(");
    INVALID(ringbus_reader_open(channel, &(ringbus_selection){.filter = "\xff"}, &start, &reader),
            "`filter` is not UTF-8");
    INVALID(ringbus_reader_open(channel, NULL, &(ringbus_start){.kind = 99}, &reader), "`kind`");
    OK(ringbus_reader_open(channel, NULL, &(ringbus_start){.kind = RINGBUS_START_OLDEST}, &reader));
    NO("gap", ringbus_reader_next(reader, 0, &message, NULL));
    CHECK(ringbus_reader_next(reader, 0, &message, &gap) == RINGBUS_IDLE);
    ringbus_reader_close(reader);
    NO("start", ringbus_reader_open(channel, NULL, NULL, &reader));
    CHECK(!reader);
    OK(ringbus_message_property(&message, "n", &value));
    CHECK(value.kind == RINGBUS_VALUE_NONE);
    INVALID(ringbus_bookmark_parse("nonsense", &bookmark), "nonsense");
    INVALID(ringbus_bookmark_format(bookmark, word, sizeof word), "too small");
}

static void format_the_longest_bookmark(void) {
    char word[RINGBUS_BOOKMARK_TEXT_SIZE];
    memset(&bookmark, 0xff, sizeof bookmark);
    OK(ringbus_bookmark_format(bookmark, word, sizeof word));
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && !*ringbus_error_message() && *ringbus_version());
    pass_no_handles();
    FAILS(ringbus_connect("./nowhere", NULL, &realm), RINGBUS_NO_SERVER, "nowhere");
    INVALID(ringbus_connect(argv[1], &(ringbus_connect_options){.reserved = {1}}, &realm), "reserved");
    channel = open_main(argv[1], NULL);
    send_badly();
    read_badly();
    format_the_longest_bookmark();
    ringbus_channel_close(channel);
    return 0;
}
