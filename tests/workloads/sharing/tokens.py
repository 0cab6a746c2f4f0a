# Each line that says KEPT is in a function that runs, and each that says HIDDEN is not.
import time

TOKEN = "HIDDEN constant"


def guarded(_key):
    return lambda function: function


def spin(seconds):
    """KEPT, and

    at the margin: KEPT
    """

    def unused():
        return "HIDDEN in a nested function"

    end = time.thread_time() + seconds
    while time.thread_time() < end:
        if not TOKEN:
            return unused, "KEPT though it does not run"
    return None


"""HIDDEN string
after a function"""


class Client:
    KEY = "HIDDEN in a class whose body runs"
    ready = spin(0.1)  # KEPT line of a class

    @guarded("HIDDEN in a decorator")
    def fetch(
        self,
    ):
        spin(0.1)
        return "KEPT method"

    def other(self):
        return "HIDDEN method"


Client().fetch()  # KEPT line of a module
LAST = "HIDDEN last"
