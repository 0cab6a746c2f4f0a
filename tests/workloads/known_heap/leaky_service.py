"""A service with three faults, each at a marked line, and more harmless garbage than all three."""

import json

import leaky_extension

seen = None


def remember(request):
    global seen
    for _ in range(2500):
        seen = (seen, request, request, request, request)  # leaks small objects


def export():
    return len(b"x" * (200 << 20))  # spikes


def handle(request):
    for _ in range(100):
        json.loads('["%s"]' % ("a" * 10_000))
    remember(request)
    leaky_extension.checksum(1000)  # calls the extension
    if request == 120:
        export()


for number in range(200):
    handle(number)
