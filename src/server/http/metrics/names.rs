//! Every metric. `docs/http.md` lists them with their labels.

use super::sheet::Metric;

macro_rules! metrics {
    ($($constant:ident $name:literal $help:literal)*) => {
        $(pub const $constant: Metric = Metric($name, $help);)*
    };
}

metrics! {
    BUILD "build_info" "The server's version."
    STARTED "start_time_seconds" "When the server started, in seconds since 1970."

    HEALTHY "channel_healthy" "Whether the channel keeps its promises."
    COMPLETE "channel_metrics_complete" "Whether all of the channel's metrics could be gathered."
    MESSAGES "messages_total" "Messages stored."
    WRITTEN "written_bytes_total" "Bytes of the ring that frames have taken."
    HELD "held_messages" "Messages that the ring holds."
    SPAN "held_span_seconds" "The time from the oldest message held to the newest."
    NEWEST "newest_message_time_seconds" "When the newest message was stored, in seconds since 1970."
    SIZE "size_bytes" "The ring's capacity."
    USED "used_bytes" "Bytes that the frames held take."
    FENCED "fenced_publishers_total" "Claims of dead or stalled publishers that were made void."
    SYNCS "syncs_total" "Syncs of new messages to disk."
    GAPS "gaps_total" "Gaps that readers have met."
    LOST "lost_messages_total" "Messages that readers have missed, summed over all readers."
    PUBLISHERS "publishers" "Publishers that are attached."
    READERS "readers" "Readers that are attached."

    READER_LAG "reader_lag_messages" "Messages that the reader has yet to look at."
    READER_HEADROOM "reader_headroom_ratio" "How much of the ring can be written before the reader is lapped."

    SUBSCRIBER_MESSAGES "subscriber_messages" "The subscriber's messages in each state."
    SUBSCRIBER_DONE "subscriber_done_total" "Messages that the subscriber's workers have acknowledged."
    SUBSCRIBER_LOST "subscriber_lost_total" "Messages in the subscriber's gaps."
    SUBSCRIBER_WORKERS "subscriber_workers" "Workers that are connected to the subscriber."
    SUBSCRIBER_HEADROOM "subscriber_headroom_ratio" "How much of the ring can be written before the subscriber is lapped, or publishers wait."
    SUBSCRIBER_AGE "subscriber_oldest_age_seconds" "For how long the subscriber's oldest message has been due."

    JOIN_STATE "join_state" "1 for the state that the join is in, and 0 for the others."
    JOIN_LAG "join_lag_messages" "Messages of its source that the join has yet to look at."
    JOIN_CARRIED "join_carried_total" "Messages that the join has stored at its destination."
    JOIN_DUPLICATES "join_duplicates_total" "Messages that the join's destination had already."
    JOIN_LOST "join_lost_total" "Messages that the join could not carry."
}
