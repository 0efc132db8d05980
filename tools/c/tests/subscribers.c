/* A subscriber's options, each verdict, delivery options, and a gap among what is taken. */
#include "check.h"

static ringbus_channel *channel;
static ringbus_publisher *publisher;
static ringbus_subscriber *worker;
static ringbus_taken *taken;
static ringbus_message message;
static ringbus_gap gap;

static void take_only(uint64_t seq, uint32_t expected_tries) {
    uint32_t tries;
    const uint64_t *seqs;
    size_t count;

    OK(ringbus_subscriber_take(worker, 10, PATIENCE_MS, &taken));
    OK(ringbus_taken_next(taken, &message, &gap, &tries));
    CHECK(message.seq == seq && tries == expected_tries && is(message.type_name, "job"));
    CHECK(ringbus_taken_next(taken, &message, &gap, NULL) == RINGBUS_IDLE);
    OK(ringbus_taken_seqs(taken, &seqs, &count));
    CHECK(count == 1 && seqs[0] == seq);
    ringbus_taken_free(taken);
}

static uint64_t send_job(const ringbus_metadata *metadata) {
    ringbus_bookmark bookmark;
    OK(ringbus_publisher_send(publisher, S("job"), "x", 1, metadata, &bookmark));
    return ringbus_bookmark_seq(bookmark);
}

static void settle_each_way(void) {
    uint64_t seq = 1;
    take_only(seq, 1);
    OK(ringbus_subscriber_release(worker, &seq, 1));
    take_only(seq, 1);
    OK(ringbus_subscriber_retry(worker, &seq, 1, "busy"));
    take_only(seq, 2);
    OK(ringbus_subscriber_extend(worker, &seq, 1, 1));
    take_only(seq, 3);
    OK(ringbus_subscriber_reject(worker, &seq, 1, "hopeless"));
    FAILS(ringbus_subscriber_ack(worker, &seq, 1), RINGBUS_TOO_LATE, "too late");
}

static void hold_back(void) {
    ringbus_metadata *metadata;
    uint64_t seq;

    OK(ringbus_metadata_new(&metadata));
    OK(ringbus_metadata_set_delay(metadata, 3600000));
    send_job(metadata);
    ringbus_metadata_clear(metadata);
    OK(ringbus_metadata_set_not_before(metadata, message.time_ns + 3600000000000));
    send_job(metadata);
    ringbus_metadata_clear(metadata);
    OK(ringbus_metadata_add_recipient(metadata, "another"));
    send_job(metadata);
    ringbus_metadata_clear(metadata);
    OK(ringbus_metadata_add_recipient(metadata, "worker"));
    OK(ringbus_metadata_set_time_to_live(metadata, 3600000));
    seq = send_job(metadata);
    ringbus_metadata_free(metadata);

    take_only(seq, 1);
    OK(ringbus_subscriber_ack(worker, &seq, 1));
    CHECK(ringbus_subscriber_take(worker, 10, 0, &taken) == RINGBUS_IDLE && !taken);
    OK(ringbus_subscriber_outage(worker));
}

static void be_lapped(void) {
    ringbus_subscriber_options options = {.start = {.kind = RINGBUS_START_AT, .value = 1}};
    lap(publisher);
    OK(ringbus_channel_add_subscriber(channel, "late", &options));
    OK(ringbus_subscriber_open(channel, "late", &worker));
    OK(ringbus_subscriber_take(worker, 10, PATIENCE_MS, &taken));
    ringbus_subscriber_close(worker);
    FAILS(ringbus_taken_next(taken, &message, &gap, NULL), RINGBUS_GAP, "missed");
    CHECK(gap.first == 1 && gap.reason == RINGBUS_GAP_OVERWRITTEN);
    ringbus_taken_free(taken);
}

int main(int argc, char **argv) {
    ringbus_subscriber_options options = {.selection = {.match = "^job$"},
                                          .start = {.kind = RINGBUS_START_OLDEST},
                                          .ack_wait_ms = 3600000,
                                          .backoff_ms = 1,
                                          .max_tries = 4};
    CHECK(argc == 2);
    channel = open_main(argv[1], NULL);
    OK(ringbus_publisher_open(channel, &publisher));
    send_job(NULL);
    OK(ringbus_publisher_send(publisher, S("other"), NULL, 0, NULL, NULL));
    OK(ringbus_channel_add_subscriber(channel, "worker", &options));
    FAILS(ringbus_channel_add_subscriber(channel, "worker", NULL), RINGBUS_ALREADY_EXISTS, "worker");
    OK(ringbus_subscriber_open(channel, "worker", &worker));
    settle_each_way();
    hold_back();
    ringbus_subscriber_close(worker);
    OK(ringbus_channel_remove_subscriber(channel, "worker"));
    FAILS(ringbus_subscriber_open(channel, "worker", &worker), RINGBUS_NOT_FOUND, "worker");
    be_lapped();
    ringbus_publisher_close(publisher);
    ringbus_channel_close(channel);
    return 0;
}
