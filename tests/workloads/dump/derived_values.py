"""Holds values of subclasses, and prints how each is to be shown."""

import collections
import enum
import json
import time

try:
    import numpy as np
except ImportError:
    np = None

Point = collections.namedtuple("Point", "x y")
Color = enum.Enum("Color", {"RED": 1, "GREEN": "g"})
Status = enum.IntEnum("Status", {"OK": 200, "HUGE": -(10**30)})
Mode = enum.IntFlag("Mode", {"READ": 1, "WRITE": 2})


class Kind(str, enum.Enum):
    BOOK = "book"


class Vector(Point):
    pass


class Tags(list):
    def __repr__(self):
        raise SystemExit("a __repr__ was called")


class Name(str):
    pass


def numpy_scalars():
    limits = [np.iinfo(kind) for kind in (np.int8, np.int32, np.int64, np.uint16, np.uint64)]
    found = [limit.dtype.type(end) for limit in limits for end in (limit.min, limit.max)]
    found += [kind(x) for kind in (np.float16, np.float32, np.float64) for x in (0.1, -2, "inf")]
    return [*found, np.float16(6e-8), np.float32(1 / 3), np.True_, np.False_, np.str_("text")]


def hold():
    counter = collections.Counter("aab")
    points = [Point(1, "b"), Vector(Point(0, 0), None)]
    members = [Color.RED, Color.GREEN, Status.OK, Status.HUGE, Mode.WRITE, Kind.BOOK]
    queue = collections.deque(range(200), maxlen=130)  # It lies in three blocks.
    scalars = numpy_scalars() if np else []
    truth = {"counter": counter, "points": points, "members": members, "scalars": scalars}
    truth = {name: repr(value) for name, value in truth.items()}
    truth["queue"] = "deque(%r)" % list(queue)

    ordered = collections.OrderedDict(a=1, b=2, c=3)
    ordered.move_to_end("a")
    truth["ordered"] = "OrderedDict({'b': 2, 'c': 3, 'a': 1})"
    others = [collections.defaultdict(list, k=[1]), Tags("x"), Name("ann")]
    others[1].append(others[1])
    truth["others"] = "[defaultdict({'k': [1]}), Tags(['x', Tags([...])]), Name('ann')]"
    print(json.dumps(truth), flush=True)
    time.sleep(300)


hold()
