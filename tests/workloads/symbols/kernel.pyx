"""Spends its time in Mill.grind(), below a cpdef and a def function."""


cdef double step(double value, long i) noexcept nogil:
    return value * 0.999 + i  # LINE: step


cdef class Mill:
    cdef double grind(self, long rounds):
        cdef double value = 0
        cdef long i
        for i in range(rounds):
            value = step(value, i)  # LINE: Mill.grind
        return value


cpdef double turn(long rounds):
    return Mill().grind(rounds)  # LINE: turn


def run(rounds):
    return turn(rounds) + 1  # LINE: run


def numbers(rounds):
    yield run(rounds)  # LINE: numbers
