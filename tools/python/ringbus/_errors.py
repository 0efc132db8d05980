"""The exceptions, one for each kind of failure, and the gap."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gap:
    """A run of sequence numbers that a reader will never get."""

    first: int
    last: int
    count: int | None
    """How many messages are missed. After a power cut nobody knows."""
    reason: str
    """One of "overwritten", "damaged", "power-cut" and "upstream"."""
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


class GapError(Exception):
    """Messages were missed. Reading can go on, at the first message after the gap.

    It is no `Error`, so that a handler for failures does not swallow it.
    """

    def __init__(self, gap: Gap) -> None:
        super().__init__(gap)
        self.gap = gap


class Error(Exception):
    """Any failure of ringbus."""

    unconfirmed = range(0)
    """The tickets of a background publisher's messages that may not be stored."""


class InvalidInputError(Error, ValueError):
    """A type, pattern, name or bookmark is malformed, or the object is closed."""


class TooLargeError(Error, ValueError):
    """A message or batch is larger than its limit. Nothing of it was stored."""


class ForeignBookmarkError(Error):
    """The bookmark is from another ring, or from another history of this one."""


class AheadOfRingError(Error):
    """The bookmark or sequence number lies beyond the newest message."""


class NoServerError(Error, ConnectionError):
    """No server answers."""


class NotFoundError(Error):
    """What was named does not exist, or no longer does."""


class AlreadyExistsError(Error):
    """What was to be created exists."""


class DeniedError(Error):
    """The caller lacks the right."""


class UnsupportedError(Error):
    """The file system or the peer needs something that this version lacks."""


class DamagedError(Error):
    """The ring file is cut short, or its control words are damaged."""


class NoSpaceError(Error):
    """The disk is full."""


class LimitReachedError(Error):
    """A count, such as that of publishers, is at its limit."""


class TimedOutError(Error, TimeoutError):
    """The timeout ran out. If this was a send, its message was not stored."""


class TooLateError(Error):
    """A verdict came for a message that its worker no longer has."""


class OutcomeUnknownError(Error):
    """A server was sent it, and it cannot be known whether it was stored."""


class SyncFailedError(Error):
    """The message is readable, but may not survive a power cut."""


class ForkedError(Error):
    """The object was made before a fork. The child must make its own."""


class ProtocolError(Error):
    """The peer broke the protocol."""


_KINDS = {kind.__name__: kind for kind in Error.__subclasses__()}


def of_kind(kind: str, message: str, unconfirmed: tuple[int, int]) -> Error:
    """The exception for one of Rust's `ErrorKind`s."""
    error = _KINDS.get(f"{kind}Error", Error)(message)
    error.unconfirmed = range(*unconfirmed)
    return error
