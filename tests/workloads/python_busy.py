"""Spins for as many seconds of CPU time as BUSY_SECONDS says."""

import os
import time


class Busy:
    def spin(self):
        end = time.process_time() + float(os.environ.get("BUSY_SECONDS", 0.15))
        while time.process_time() < end:
            sum(range(1000))


Busy().spin()
