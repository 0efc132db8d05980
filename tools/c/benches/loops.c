/* The loops of loops.rs, in C. It prints each one's best time, in nanoseconds a message. */
#include "../tests/check.h"

#include <time.h>

enum { MESSAGES = 1 << 17, BATCH = 256, ROUNDS = 10 };

static ringbus_channel *channel;
static ringbus_publisher *publisher;
static ringbus_background *background;
static ringbus_batch *batch;
static char payload[512 * BATCH];

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void keep_best(double *best, double began) {
    double each = (now_ns() - began) / MESSAGES;
    if (each < *best) *best = each;
}

static void send_singly(size_t size) {
    for (int i = 0; i < MESSAGES; i++)
        OK(ringbus_publisher_send(publisher, S("pick.CI.PAS"), payload, size, NULL, NULL));
}

static void send_batches(size_t size) {
    for (int i = 0; i < MESSAGES / BATCH; i++) {
        ringbus_batch_clear(batch);
        for (int j = 0; j < BATCH; j++) OK(ringbus_batch_add(batch, S("pick.CI.PAS"), payload, size, NULL));
        OK(ringbus_publisher_send_batch(publisher, batch, NULL));
    }
}

static void send_arrays(size_t size) {
    for (int i = 0; i < MESSAGES / BATCH; i++) {
        ringbus_batch_clear(batch);
        OK(ringbus_batch_add_array(batch, S("pick.CI.PAS"), payload, size, BATCH, NULL));
        OK(ringbus_publisher_send_batch(publisher, batch, NULL));
    }
}

static void send_in_background(size_t size) {
    for (int i = 0; i < MESSAGES; i++)
        OK(ringbus_background_send(background, S("pick.CI.PAS"), payload, size, NULL, NULL));
    OK(ringbus_background_flush(background, RINGBUS_FOREVER, NULL));
}

static bool add(const ringbus_message *message, void *sum) {
    *(size_t *)sum += message->size + *(const unsigned char *)message->payload + message->type_name.length;
    return true;
}

/* Times `send`, and then the reading of what it sent. */
static void measure(const char *name, size_t size, void (*send)(size_t)) {
    double sending = 1e9, reading = 1e9;
    ringbus_reader *reader;
    ringbus_message message;
    ringbus_gap gap;

    OK(ringbus_reader_open(channel, &(ringbus_selection){.match = "^pick\\."}, &(ringbus_start){0}, &reader));
    for (int round = 0; round < ROUNDS; round++) {
        size_t sum = 0;
        double began = now_ns();
        send(size);
        keep_best(&sending, began);

        began = now_ns();
        if (send == send_arrays) CHECK(ringbus_reader_for_each(reader, 0, add, &sum, &gap) == RINGBUS_IDLE);
        else while (ringbus_reader_next(reader, 0, &message, &gap) == RINGBUS_OK) add(&message, &sum);
        keep_best(&reading, began);
        CHECK(sum == MESSAGES * (size + 7 + 11));
    }
    ringbus_reader_close(reader);
    printf("send-%s-%zu %.2f\nread-%s-%zu %.2f\n", name, size, sending, name, size, reading);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    memset(payload, 7, sizeof payload);
    channel = open_main(argv[1], NULL);
    OK(ringbus_publisher_open(channel, &publisher));
    OK(ringbus_background_open(channel, NULL, RINGBUS_FOREVER, &background));
    OK(ringbus_batch_new(&batch));
    for (size_t size = 32; size <= 512; size *= 16) {
        measure("single", size, send_singly);
        measure("batch", size, send_batches);
        measure("bulk", size, send_arrays);
        measure("background", size, send_in_background);
    }
    OK(ringbus_background_close(background, RINGBUS_FOREVER, NULL));
    return 0;
}
