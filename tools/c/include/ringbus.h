/* ringbus: a message store for Linux. Build with `pkg-config --cflags --libs ringbus`.
 *
 * Status    A call that can fail returns a ringbus_status, and ringbus_error_message() says why.
 * Pointers  NULL is RINGBUS_INVALID_INPUT, unless a comment allows it or it is an array of size 0.
 *           Any other pointer must be valid. The library keeps none after the call.
 * Text      It must be UTF-8, except for paths. A `const char *` ends in NUL.
 * Structs   Zero each struct that you fill in, and then set the fields that you need.
 * Handles   A call that fails to make one sets it to NULL. Release each once, with its _close or
 *           _free function, which accepts NULL. None depends on the one that it was made from.
 * Threads   Any thread may use a handle, but only one at a time, unless all take it as const.
 * Fork      A child opens its own publishers, readers and subscribers.
 * Timeouts  They are milliseconds: 0 for no wait, or RINGBUS_FOREVER. A signal does not end a wait.
 *
 * cbindgen generates this file from the library's source. Do not edit it.
 */

#ifndef RINGBUS_H
#define RINGBUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__)
#define RINGBUS_MUST_USE __attribute__((warn_unused_result))
#else
#define RINGBUS_MUST_USE
#endif

/**
 * As a timeout: wait as long as it takes.
 */
#define RINGBUS_FOREVER -1

/**
 * Enough bytes for the text of any bookmark, with its NUL.
 */
#define RINGBUS_BOOKMARK_TEXT_SIZE 64

/**
 * As the count of a gap: nobody knows, as after a power cut.
 */
#define RINGBUS_COUNT_UNKNOWN 0

/**
 * What a call came to. Later versions may add codes: treat one that you do not know as a failure.
 */
typedef enum ringbus_status {
    /**
     * It is done.
     */
    RINGBUS_OK = 0,
    /**
     * There is no message: none came in time, or all that were taken have been given out.
     */
    RINGBUS_IDLE = 1,
    /**
     * Messages are lost to this reader or subscriber. The next call goes on after them.
     */
    RINGBUS_GAP = 2,
    /**
     * An argument is NULL, is not UTF-8, or is malformed.
     */
    RINGBUS_INVALID_INPUT = 3,
    /**
     * A message or batch is larger than its limit. Nothing of it was stored.
     */
    RINGBUS_TOO_LARGE = 4,
    /**
     * The bookmark is from another ring, or from another history of this one.
     */
    RINGBUS_FOREIGN_BOOKMARK = 5,
    /**
     * The bookmark or sequence number lies beyond the newest message.
     */
    RINGBUS_AHEAD_OF_RING = 6,
    /**
     * No server answers.
     */
    RINGBUS_NO_SERVER = 7,
    /**
     * What was named does not exist, or no longer does.
     */
    RINGBUS_NOT_FOUND = 8,
    /**
     * What was to be created exists.
     */
    RINGBUS_ALREADY_EXISTS = 9,
    /**
     * The caller lacks the right.
     */
    RINGBUS_DENIED = 10,
    /**
     * The file system or the server needs something that this version lacks.
     */
    RINGBUS_UNSUPPORTED = 11,
    /**
     * The ring file is damaged.
     */
    RINGBUS_DAMAGED = 12,
    /**
     * The disk is full.
     */
    RINGBUS_NO_SPACE = 13,
    /**
     * A count, such as that of publishers, is at its limit.
     */
    RINGBUS_LIMIT_REACHED = 14,
    /**
     * The timeout ran out. The message of this call was not stored.
     */
    RINGBUS_TIMED_OUT = 15,
    /**
     * A verdict came for a message that its worker no longer has.
     */
    RINGBUS_TOO_LATE = 16,
    /**
     * The message was sent to a server, and it cannot be known whether it was stored.
     */
    RINGBUS_OUTCOME_UNKNOWN = 17,
    /**
     * The disk refused a sync. The message is readable, but may not survive a power cut.
     */
    RINGBUS_SYNC_FAILED = 18,
    /**
     * The handle was made before a fork. The child must open its own.
     */
    RINGBUS_FORKED = 19,
    /**
     * The server broke the protocol.
     */
    RINGBUS_PROTOCOL = 20,
    /**
     * Any other failure of the system.
     */
    RINGBUS_IO = 21,
    /**
     * A bug in the library. Release the handle, and use it for nothing else.
     */
    RINGBUS_INTERNAL = 22,
} ringbus_status;

/**
 * The type of a property's value.
 */
typedef enum ringbus_value_kind {
    /**
     * There is no such property.
     */
    RINGBUS_VALUE_NONE = 0,
    RINGBUS_VALUE_STRING = 1,
    RINGBUS_VALUE_INTEGER = 2,
    RINGBUS_VALUE_FLOAT = 3,
    RINGBUS_VALUE_BOOLEAN = 4,
} ringbus_value_kind;

/**
 * Why messages are missed.
 */
typedef enum ringbus_gap_reason {
    /**
     * None of the others.
     */
    RINGBUS_GAP_OTHER = 0,
    /**
     * The ring came round before the reader got there.
     */
    RINGBUS_GAP_OVERWRITTEN = 1,
    /**
     * Their frames fail their checksums.
     */
    RINGBUS_GAP_DAMAGED = 2,
    /**
     * The machine stopped before they reached the disk, if they existed at all.
     */
    RINGBUS_GAP_POWER_CUT = 3,
    /**
     * A join could not carry them here. The gap is one number long, and stands where they would.
     */
    RINGBUS_GAP_UPSTREAM = 4,
} ringbus_gap_reason;

/**
 * The kinds of ringbus_start.
 */
typedef enum ringbus_start_kind {
    /**
     * At the next message to be stored.
     */
    RINGBUS_START_NOW = 0,
    /**
     * At the oldest message held. What was overwritten earlier is no gap.
     */
    RINGBUS_START_OLDEST = 1,
    /**
     * At the message whose number is `value`, or with the gap that covers it.
     */
    RINGBUS_START_AT = 2,
    /**
     * At exactly the message after `bookmark`, or with the gap that covers it.
     */
    RINGBUS_START_AFTER = 3,
    /**
     * At the first message stored at or after `value`, in nanoseconds since 1970 UTC.
     */
    RINGBUS_START_SINCE = 4,
    /**
     * So far back that `value` selected messages follow, or at the oldest if fewer are held.
     */
    RINGBUS_START_LAST = 5,
} ringbus_start_kind;

/**
 * A publisher that queues messages, and stores them from a thread of its own: once each and in
 * order, through disconnections and restarts of the server. Until it is confirmed a message is
 * only in this process's memory. After any failure, ringbus_error_unconfirmed() says which are not.
 */
typedef struct ringbus_background ringbus_background;

/**
 * Messages to be stored together, under consecutive numbers. A channel takes a batch of up to
 * 4 MiB, or just under an eighth of a ring that is smaller than 32 MiB.
 */
typedef struct ringbus_batch ringbus_batch;

/**
 * A file that holds one bookmark, as `ringbus tail --bookmark-file` keeps it.
 */
typedef struct ringbus_bookmark_file ringbus_bookmark_file;

/**
 * A named ring. It may be shared as a realm may.
 */
typedef struct ringbus_channel ringbus_channel;

/**
 * Typed properties and delivery options, ready to go with any number of messages. There may be
 * 256 properties, and 60 KiB in all. Setting a property replaces any of that name.
 */
typedef struct ringbus_metadata ringbus_metadata;

/**
 * Appends messages to a channel. When a send returns RINGBUS_OK, readers can see the message, and
 * it survives the death of any process. A send that fails has stored nothing, unless its status
 * is RINGBUS_SYNC_FAILED or RINGBUS_OUTCOME_UNKNOWN. A remote publisher reconnects by itself.
 */
typedef struct ringbus_publisher ringbus_publisher;

/**
 * Gets each selected message of a channel whole, once and in order, or a gap that covers it.
 * It never holds up anybody. A remote reader reconnects by itself.
 */
typedef struct ringbus_reader ringbus_reader;

/**
 * One server. It holds no connection, so it outlives the server's restarts, and threads and a
 * forked child may share it.
 */
typedef struct ringbus_realm ringbus_realm;

/**
 * One worker of a named subscriber, whose place the server keeps. Workers of the same name share
 * its messages. A message that is taken is leased to the worker until it is settled, and comes
 * again if the lease runs out first. Each take and each verdict waits for the server's disk, so
 * handle many at a time where speed matters.
 */
typedef struct ringbus_subscriber ringbus_subscriber;

/**
 * The gaps and messages from one take. It owns them, so they can be worked on while others are
 * settled or taken.
 */
typedef struct ringbus_taken ringbus_taken;

/**
 * How to reach a server. Zero is the default of each field.
 */
typedef struct ringbus_connect_options {
    /**
     * The token to show the server. Beyond loopback it needs TLS.
     */
    const char *token;
    /**
     * The path of a PEM file. TLS is used, and its certificates are trusted in place of the system's.
     */
    const char *tls_ca;
    /**
     * How long the server may be silent before a connection counts as lost; 10 seconds by default.
     */
    uint64_t silence_ms;
    /**
     * Lets the token cross the network without TLS, where anyone on the way can read it.
     */
    bool allow_clear_token;
    /**
     * For later versions. It must be zero.
     */
    uint64_t reserved[4];
} ringbus_connect_options;

/**
 * A place just after one message of one ring. Copy it freely, but store or send only its text.
 */
typedef struct ringbus_bookmark {
    uint64_t opaque[3];
} ringbus_bookmark;

/**
 * Where to begin. All zero means now.
 */
typedef struct ringbus_start {
    /**
     * A ringbus_start_kind, which says whether another field is used.
     */
    uint32_t kind;
    uint64_t value;
    struct ringbus_bookmark bookmark;
} ringbus_start;

/**
 * UTF-8 text with its length in bytes. It need not end in NUL, and what the library gives out
 * does not: print it with "%.*s". ringbus_cstr() makes one from a C string.
 */
typedef struct ringbus_str {
    const char *data;
    size_t length;
} ringbus_str;

/**
 * A stored message. What it points to is lent: the call that gave it says for how long.
 */
typedef struct ringbus_message {
    /**
     * Its number in the channel.
     */
    uint64_t seq;
    /**
     * When it was stored, in nanoseconds since 1970 UTC.
     */
    uint64_t time_ns;
    /**
     * Its type.
     */
    struct ringbus_str type_name;
    /**
     * Its bytes, exactly as sent, at any alignment.
     */
    const void *payload;
    /**
     * How many they are.
     */
    size_t size;
    /**
     * Where the library finds its properties.
     */
    const void *opaque[2];
} ringbus_message;

/**
 * A property's value, in the field that `kind` names. The others are zero or empty.
 */
typedef struct ringbus_value {
    enum ringbus_value_kind kind;
    bool boolean;
    int64_t integer;
    double floating;
    /**
     * Lent for as long as the message is.
     */
    struct ringbus_str string;
} ringbus_value;

/**
 * How much a background publisher may have unconfirmed. Zero is the default of each field.
 */
typedef struct ringbus_backlog {
    /**
     * The most messages; a million by default.
     */
    uint64_t messages;
    /**
     * The most bytes; 16 MiB by default.
     */
    size_t bytes;
    /**
     * For later versions. It must be zero.
     */
    uint64_t reserved[4];
} ringbus_backlog;

/**
 * Which messages are wanted. A field that is NULL leaves nothing out.
 */
typedef struct ringbus_selection {
    /**
     * A regular expression that must be found in the type, as by grep.
     */
    const char *match;
    /**
     * One that must not be.
     */
    const char *reject;
    /**
     * A condition on the properties, such as "net = 'CI' AND mag >= 4.5".
     */
    const char *filter;
} ringbus_selection;

/**
 * A run of sequence numbers that will never come, whether they would have been selected or not.
 */
typedef struct ringbus_gap {
    /**
     * The first number missed.
     */
    uint64_t first;
    /**
     * The last number missed.
     */
    uint64_t last;
    /**
     * How many messages are missed, or RINGBUS_COUNT_UNKNOWN.
     */
    uint64_t count;
    /**
     * Why.
     */
    enum ringbus_gap_reason reason;
} ringbus_gap;

/**
 * Handles a message, which is lent until it returns, and says whether to go on. It must not use
 * the reader, throw, or longjmp.
 */
typedef bool (*ringbus_message_handler)(const struct ringbus_message *message, void *context);

/**
 * The settings of a new subscriber. Zero is the default of each field.
 */
typedef struct ringbus_subscriber_options {
    /**
     * Which messages it gets; all by default.
     */
    struct ringbus_selection selection;
    /**
     * Where it begins; now by default.
     */
    struct ringbus_start start;
    /**
     * How long a lease lasts; 30 seconds by default.
     */
    uint64_t ack_wait_ms;
    /**
     * The pause before the second try, which doubles with each further one; 1 second by default.
     */
    uint64_t backoff_ms;
    /**
     * How often a message is delivered before it becomes a dead letter; 10 times by default.
     */
    uint32_t max_tries;
    /**
     * For later versions. It must be zero.
     */
    uint64_t reserved[4];
} ringbus_subscriber_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * A sentence about this thread's last status other than RINGBUS_OK and RINGBUS_IDLE. It is never
 * NULL, and is valid until the thread's next such status.
 */
const char *ringbus_error_message(void);

/**
 * Whether this thread's last failure was that of a background publisher with messages unconfirmed.
 * If so, it gives the first and last of their tickets; all earlier ones are stored. `first` and
 * `last` may be NULL.
 */
bool ringbus_error_unconfirmed(uint64_t *first, uint64_t *last);

/**
 * The version of the library, such as "0.1.0".
 */
const char *ringbus_version(void);

/**
 * Reaches a server. `target` is its directory, "HOST:PORT" or "ringbus+tls://HOST:PORT".
 * `options` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_connect(const char *target,
                                    const struct ringbus_connect_options *options,
                                    struct ringbus_realm **realm);

/**
 * Releases a realm.
 */
void ringbus_realm_close(struct ringbus_realm *realm);

/**
 * Finds a channel. "main" always exists.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_channel_open(const struct ringbus_realm *realm,
                                         const char *name,
                                         struct ringbus_channel **channel);

/**
 * Releases a channel.
 */
void ringbus_channel_close(struct ringbus_channel *channel);

/**
 * The number of the message just before the bookmark; 0 before the first.
 */
uint64_t ringbus_bookmark_seq(struct ringbus_bookmark bookmark);

/**
 * Writes a bookmark as one shell-safe word and a NUL, into `size` bytes at `text`.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_bookmark_format(struct ringbus_bookmark bookmark,
                                            char *text,
                                            size_t size);

/**
 * Reads a bookmark from its text.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_bookmark_parse(const char *word,
                                           struct ringbus_bookmark *bookmark);

/**
 * Names a bookmark file, which need not exist yet.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_bookmark_file_open(const char *path,
                                               struct ringbus_bookmark_file **file);

/**
 * Makes `start` resume after the file's bookmark. If the file is missing or blank, `start` stays
 * as it is: so set it first, to where a first run should begin.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_bookmark_file_load(const struct ringbus_bookmark_file *file,
                                               struct ringbus_start *start);

/**
 * Replaces the file's bookmark, so that after any crash or power cut it holds the old or the new.
 * Saving the same one again costs nothing.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_bookmark_file_save(struct ringbus_bookmark_file *file,
                                               struct ringbus_bookmark bookmark);

/**
 * Releases the handle. It saves nothing.
 */
void ringbus_bookmark_file_close(struct ringbus_bookmark_file *file);

/**
 * Gives the property of this name, or RINGBUS_VALUE_NONE. Case matters.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_message_property(const struct ringbus_message *message,
                                             const char *name,
                                             struct ringbus_value *value);

/**
 * Gives the properties in the order in which they were set, from index 0, and RINGBUS_VALUE_NONE
 * past the last. `name` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_message_property_at(const struct ringbus_message *message,
                                                size_t index,
                                                struct ringbus_str *name,
                                                struct ringbus_value *value);

/**
 * Makes one with nothing in it.
 */
RINGBUS_MUST_USE enum ringbus_status ringbus_metadata_new(struct ringbus_metadata **metadata);

/**
 * Sets a property to a copy of some text.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_string(struct ringbus_metadata *metadata,
                                                const char *name,
                                                struct ringbus_str value);

/**
 * Sets a property to a whole number.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_integer(struct ringbus_metadata *metadata,
                                                 const char *name,
                                                 int64_t value);

/**
 * Sets a property to a finite number.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_float(struct ringbus_metadata *metadata,
                                               const char *name,
                                               double value);

/**
 * Sets a property to true or false.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_boolean(struct ringbus_metadata *metadata,
                                                 const char *name,
                                                 bool value);

/**
 * Has named subscribers get the message only this long after it is stored.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_delay(struct ringbus_metadata *metadata,
                                               uint64_t delay_ms);

/**
 * The same, until a time in nanoseconds since 1970 UTC. With both, the later counts.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_not_before(struct ringbus_metadata *metadata,
                                                    uint64_t time_ns);

/**
 * Makes the message a dead letter for each subscriber that has not finished it this long after it is due.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_set_time_to_live(struct ringbus_metadata *metadata,
                                                      uint64_t span_ms);

/**
 * Names a subscriber that the message is for. Once any is named, no other gets it.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_metadata_add_recipient(struct ringbus_metadata *metadata,
                                                   const char *subscriber);

/**
 * Empties it, and keeps its memory.
 */
void ringbus_metadata_clear(struct ringbus_metadata *metadata);

/**
 * Releases it.
 */
void ringbus_metadata_free(struct ringbus_metadata *metadata);

/**
 * Makes a publisher. Make one for each thread.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_publisher_open(const struct ringbus_channel *channel,
                                           struct ringbus_publisher **publisher);

/**
 * Sets how long a send waits for a ring that cannot take it yet, as when the server has been
 * stopped or cannot be reached. The default is 10 seconds.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_publisher_set_timeout(struct ringbus_publisher *publisher,
                                                  int64_t timeout_ms);

/**
 * Stores one message, and gives the place just after it. A type is 1 to 255 bytes with no control
 * characters, and a payload up to 1 MiB. `metadata` and `bookmark` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_publisher_send(struct ringbus_publisher *publisher,
                                           struct ringbus_str type_name,
                                           const void *payload,
                                           size_t size,
                                           const struct ringbus_metadata *metadata,
                                           struct ringbus_bookmark *bookmark);

/**
 * As ringbus_publisher_send(), but the message, and all before it, survive a power cut.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_publisher_send_synced(struct ringbus_publisher *publisher,
                                                  struct ringbus_str type_name,
                                                  const void *payload,
                                                  size_t size,
                                                  const struct ringbus_metadata *metadata,
                                                  struct ringbus_bookmark *bookmark);

/**
 * Stores all of a batch or none of it, and gives the place after its last message. The batch
 * stays as it is, and an empty one is refused. `bookmark` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_publisher_send_batch(struct ringbus_publisher *publisher,
                                                 const struct ringbus_batch *batch,
                                                 struct ringbus_bookmark *bookmark);

/**
 * Makes all that has been sent survive a power cut.
 */
RINGBUS_MUST_USE enum ringbus_status ringbus_publisher_sync(struct ringbus_publisher *publisher);

/**
 * Releases a publisher.
 */
void ringbus_publisher_close(struct ringbus_publisher *publisher);

/**
 * Makes an empty batch.
 */
RINGBUS_MUST_USE enum ringbus_status ringbus_batch_new(struct ringbus_batch **batch);

/**
 * Adds a copy of a message. `metadata` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_batch_add(struct ringbus_batch *batch,
                                      struct ringbus_str type_name,
                                      const void *payload,
                                      size_t size,
                                      const struct ringbus_metadata *metadata);

/**
 * Adds `count` messages of one type, whose payloads lie end to end, each `size` bytes long. It is
 * faster than a call for each. If one does not fit, those before it stay. `metadata` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_batch_add_array(struct ringbus_batch *batch,
                                            struct ringbus_str type_name,
                                            const void *payloads,
                                            size_t size,
                                            size_t count,
                                            const struct ringbus_metadata *metadata);

/**
 * How many messages it holds; 0 for NULL.
 */
size_t ringbus_batch_count(const struct ringbus_batch *batch);

/**
 * Its size, as the limit on a batch counts it; 0 for NULL.
 */
size_t ringbus_batch_size(const struct ringbus_batch *batch);

/**
 * Empties it, and keeps its memory.
 */
void ringbus_batch_clear(struct ringbus_batch *batch);

/**
 * Releases it.
 */
void ringbus_batch_free(struct ringbus_batch *batch);

/**
 * Makes a background publisher. While its backlog is full, a send blocks for up to `timeout_ms`.
 * `backlog` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_background_open(const struct ringbus_channel *channel,
                                            const struct ringbus_backlog *backlog,
                                            int64_t timeout_ms,
                                            struct ringbus_background **background);

/**
 * Queues a copy of a message, and gives its ticket: 1 for the first, and so on. If it fails, this
 * message is not queued. `metadata` and `ticket` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_background_send(struct ringbus_background *background,
                                            struct ringbus_str type_name,
                                            const void *payload,
                                            size_t size,
                                            const struct ringbus_metadata *metadata,
                                            uint64_t *ticket);

/**
 * Waits until all is confirmed, and gives the place after the last message, if any was sent.
 * After a timeout the rest are still on their way. `bookmark` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_background_flush(struct ringbus_background *background,
                                             int64_t timeout_ms,
                                             struct ringbus_bookmark *bookmark);

/**
 * Flushes, and releases the publisher whatever the status. Messages that it reports as unconfirmed
 * are not tried again, but a try that has begun may store them. Both pointers may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_background_close(struct ringbus_background *background,
                                             int64_t timeout_ms,
                                             struct ringbus_bookmark *bookmark);

/**
 * Makes a reader. `selection` may be NULL, for all messages.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_reader_open(const struct ringbus_channel *channel,
                                        const struct ringbus_selection *selection,
                                        const struct ringbus_start *start,
                                        struct ringbus_reader **reader);

/**
 * Waits for what comes next.
 *
 * RINGBUS_OK: `message` is filled, and lent until this reader next reads, seeks or is closed.
 * RINGBUS_GAP: `gap` is filled. It must not be NULL, so that no reader can do without it.
 * RINGBUS_IDLE: nothing came in time. With a timeout of 0 that means caught up, unless there is
 * an outage.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_reader_next(struct ringbus_reader *reader,
                                        int64_t timeout_ms,
                                        struct ringbus_message *message,
                                        struct ringbus_gap *gap);

/**
 * Passes each message to `handler`, with `context`, which may be NULL. For small messages in
 * batches this is faster than ringbus_reader_next().
 *
 * RINGBUS_OK: the handler returned false.
 * RINGBUS_GAP: `gap` is filled. It must not be NULL.
 * RINGBUS_IDLE: no further message came within the timeout.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_reader_for_each(struct ringbus_reader *reader,
                                            int64_t timeout_ms,
                                            ringbus_message_handler handler,
                                            void *context,
                                            struct ringbus_gap *gap);

/**
 * Gives how far it has looked, selected or not. A reader that starts after this bookmark gets
 * exactly the messages and gaps that this one has yet to give.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_reader_bookmark(const struct ringbus_reader *reader,
                                            struct ringbus_bookmark *bookmark);

/**
 * Moves the reader. If that is refused, it stays where it was.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_reader_seek(struct ringbus_reader *reader,
                                        const struct ringbus_start *start);

/**
 * Why a remote reader has no connection just now, or RINGBUS_OK. It keeps trying whenever it is
 * read, and meanwhile is idle.
 */
RINGBUS_MUST_USE enum ringbus_status ringbus_reader_outage(const struct ringbus_reader *reader);

/**
 * Releases a reader.
 */
void ringbus_reader_close(struct ringbus_reader *reader);

/**
 * Adds a subscriber, or fails with RINGBUS_ALREADY_EXISTS. This needs the right to administer the
 * channel. `options` may be NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_channel_add_subscriber(const struct ringbus_channel *channel,
                                                   const char *name,
                                                   const struct ringbus_subscriber_options *options);

/**
 * Removes a subscriber, with its place. This needs the right to administer the channel.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_channel_remove_subscriber(const struct ringbus_channel *channel,
                                                      const char *name);

/**
 * Makes a worker of the subscriber of this name.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_open(const struct ringbus_channel *channel,
                                            const char *name,
                                            struct ringbus_subscriber **subscriber);

/**
 * Finishes these messages for good. That works even after their lease has ended, unless they have
 * since become dead letters or been lost, which is RINGBUS_TOO_LATE.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_ack(struct ringbus_subscriber *subscriber,
                                           const uint64_t *seqs,
                                           size_t count);

/**
 * Gives them back as failed. They come again after the backoff, or become dead letters with this
 * reason if that was their last try. Like the next three, this is RINGBUS_TOO_LATE if the lease of
 * any has ended; the others are settled nevertheless.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_retry(struct ringbus_subscriber *subscriber,
                                             const uint64_t *seqs,
                                             size_t count,
                                             const char *reason);

/**
 * Makes them dead letters at once, with this reason.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_reject(struct ringbus_subscriber *subscriber,
                                              const uint64_t *seqs,
                                              size_t count,
                                              const char *reason);

/**
 * Gives them back untried. They can be taken again at once, and this take does not count.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_release(struct ringbus_subscriber *subscriber,
                                               const uint64_t *seqs,
                                               size_t count);

/**
 * Has their lease end this long from now, which may be up to a day.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_extend(struct ringbus_subscriber *subscriber,
                                              const uint64_t *seqs,
                                              size_t count,
                                              uint64_t lease_ms);

/**
 * Why a worker has no connection just now, or RINGBUS_OK. Meanwhile its takes come back empty.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_outage(const struct ringbus_subscriber *subscriber);

/**
 * Releases a worker. Messages that it has not settled come again.
 */
void ringbus_subscriber_close(struct ringbus_subscriber *subscriber);

/**
 * Leases up to `most` messages and about 2 MiB, as soon as there is one, or a gap. If nothing comes
 * in time, the status is RINGBUS_IDLE and `*taken` is NULL.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_subscriber_take(struct ringbus_subscriber *subscriber,
                                            size_t most,
                                            int64_t timeout_ms,
                                            struct ringbus_taken **taken);

/**
 * Gives its gaps, and then its messages.
 *
 * RINGBUS_OK: `message` is filled, and lent until ringbus_taken_free(). `tries`, which may be
 * NULL, is how often it has been taken, including this time.
 * RINGBUS_GAP: `gap` is filled. It must not be NULL.
 * RINGBUS_IDLE: there is no more.
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_taken_next(struct ringbus_taken *taken,
                                       struct ringbus_message *message,
                                       struct ringbus_gap *gap,
                                       uint32_t *tries);

/**
 * Gives the numbers of all its messages, to settle them at once. They are lent until ringbus_taken_free().
 */
RINGBUS_MUST_USE
enum ringbus_status ringbus_taken_seqs(const struct ringbus_taken *taken,
                                       const uint64_t **seqs,
                                       size_t *count);

/**
 * Releases its memory. It settles nothing.
 */
void ringbus_taken_free(struct ringbus_taken *taken);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RINGBUS_H */

#ifndef RINGBUS_INLINE_H
#define RINGBUS_INLINE_H

/**
 * A C string as a ringbus_str, with no copy. For a literal it costs nothing.
 */
static inline ringbus_str ringbus_cstr(const char *string) {
    ringbus_str text = {string, string ? strlen(string) : 0};
    return text;
}

#endif  /* RINGBUS_INLINE_H */
