"""What the server and a pool process say to each other: pickles, each after its length.

The server sends a call. The process may then ask to commit, any number of times, and the server
agrees with None. The process's last word is the call's result or its error.
"""

import pickle
from enum import Enum, auto

LENGTH_BYTES = 8


class Reply(Enum):
    MAY_I_COMMIT = auto()
    RESULT = auto()
    ERROR = auto()


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(LENGTH_BYTES) + data
