"""The client of ringbus, a message store for Linux with no silent loss.

    channel = ringbus.connect("/var/lib/ringbus").channel("main")
    channel.publisher().send("pick.CI.PAS", b"P 12:00:03.120")
    for message in channel.reader("^pick", start="oldest"):
        print(message.seq, message.type, message.payload)

`ringbus.aio` has the same for asyncio.
"""

from ._errors import (
    AheadOfRingError,
    AlreadyExistsError,
    DamagedError,
    DeniedError,
    Error,
    ForeignBookmarkError,
    ForkedError,
    Gap,
    GapError,
    InvalidInputError,
    LimitReachedError,
    NoServerError,
    NoSpaceError,
    NotFoundError,
    OutcomeUnknownError,
    ProtocolError,
    SyncFailedError,
    TimedOutError,
    TooLargeError,
    TooLateError,
    UnsupportedError,
)
from ._native import (
    BackgroundPublisher,
    Batch,
    Bookmark,
    BookmarkFile,
    Channel,
    Message,
    Publisher,
    Reader,
    Realm,
    Subscriber,
    connect,
)

__all__ = [
    "AheadOfRingError",
    "AlreadyExistsError",
    "BackgroundPublisher",
    "Batch",
    "Bookmark",
    "BookmarkFile",
    "Channel",
    "DamagedError",
    "DeniedError",
    "Error",
    "ForeignBookmarkError",
    "ForkedError",
    "Gap",
    "GapError",
    "InvalidInputError",
    "LimitReachedError",
    "Message",
    "NoServerError",
    "NoSpaceError",
    "NotFoundError",
    "OutcomeUnknownError",
    "ProtocolError",
    "Publisher",
    "Reader",
    "Realm",
    "Subscriber",
    "SyncFailedError",
    "TimedOutError",
    "TooLargeError",
    "TooLateError",
    "UnsupportedError",
    "connect",
]
