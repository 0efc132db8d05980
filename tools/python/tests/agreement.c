/* Publishes 40 messages, the nth with the bytes from 0 to n - 1 and the property n. */
#include <ringbus.h>
#include <stdio.h>

int main(int argc, char **argv) {
    ringbus_realm *realm;
    ringbus_channel *channel;
    ringbus_publisher *publisher;
    ringbus_metadata *metadata;
    unsigned char bytes[40];
    bool failed = argc != 2 || ringbus_connect(argv[1], NULL, &realm) ||
                  ringbus_channel_open(realm, "main", &channel) ||
                  ringbus_publisher_open(channel, &publisher) || ringbus_metadata_new(&metadata);

    for (int n = 0; n < 40 && !failed; n++) {
        bytes[n] = n;
        failed = ringbus_metadata_set_integer(metadata, "n", n) ||
                 ringbus_publisher_send(publisher, ringbus_cstr("Kr\xc3\xadti"), bytes, n, metadata, NULL);
    }
    if (failed) fprintf(stderr, "%s\n", ringbus_error_message());
    return failed;
}
