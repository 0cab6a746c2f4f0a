"""Reads OTLP profiles with OpenTelemetry's own classes, and runs a real Collector."""

import contextlib
import functools
import importlib
import json
import os
import shutil
import site
import socket
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from support import needs, readers
from support.cli import ROOT
from support.record import running, wait_for

TABLES = "mapping", "location", "function", "link", "attribute", "stack"


@functools.cache
def classes():
    prefix = needs.pip("otlp", "opentelemetry-proto==1.45.*")
    site.addsitedir(next(prefix.glob("lib/*/site-packages")))
    name = "opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2"
    return importlib.import_module(name)


def decode(data):
    """The request as OTLP's JSON has it. It may hold no field that the classes do not know."""
    request = classes().ExportProfilesServiceRequest.FromString(data)
    whole = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == whole
    message = importlib.import_module("google.protobuf.json_format").MessageToDict(request)
    dictionary = message["dictionary"]
    assert [dictionary[f"{name}Table"][0] for name in TABLES] == [{}] * len(TABLES)
    assert dictionary["stringTable"][0] == ""
    for table in dictionary.values():
        assert len({json.dumps(entry) for entry in table}) == len(table)
    return message


class Dictionary:
    def __init__(self, tables):
        self.tables = tables

    def entry(self, table, owner, key):
        return self.tables[f"{table}Table"][owner.get(key, 0)]

    def text(self, owner, key):
        return owner.get(key) or self.entry("string", owner, f"{key}Strindex")

    def pairs(self, pairs):
        def value(any_value):
            number = any_value.get("intValue")
            return self.text(any_value, "stringValue") if number is None else int(number)

        found = {self.text(pair, "key"): value(pair["value"]) for pair in pairs}
        assert len(found) == len(pairs)
        return found

    def attributes(self, owner):
        table = self.tables["attributeTable"]
        return self.pairs([table[index] for index in owner.get("attributeIndices", [])])

    def value_type(self, value):
        return f"{self.text(value, 'type')}/{self.text(value, 'unit')}"

    def frames(self, index):
        location = self.tables["locationTable"][index]
        mapping = self.entry("mapping", location, "mappingIndex")
        for line in location["lines"]:
            function = self.entry("function", line, "functionIndex")
            yield SimpleNamespace(
                name=self.text(function, "name"),
                file=self.text(function, "filename"),
                line=int(line.get("line", 0)),
                type=self.attributes(location)["profile.frame.type"],
                inlined=line is not location["lines"][-1],
                module=self.text(mapping, "filename"),
                build_id=self.attributes(mapping).get("process.executable.build_id.gnu"),
            )

    def samples(self, resource, profile):
        for sample in profile["samples"]:
            locations = self.entry("stack", sample, "stackIndex")["locationIndices"]
            frames = [frame for index in locations for frame in self.frames(index)][::-1]
            (value,) = sample["values"]
            yield SimpleNamespace(
                resource=resource,
                attributes=self.attributes(sample),
                link=self.entry("link", sample, "linkIndex"),
                frames=frames,
                stack=tuple(frame.name for frame in frames),
                value=int(value),
                type=self.value_type(profile["sampleType"]),
                period_type=self.value_type(profile.get("periodType", {})),
                profile=profile,
            )


def samples(message):
    """With everything looked up, and frames root first."""
    dictionary = Dictionary(message["dictionary"])
    return [
        sample
        for group in message.get("resourceProfiles", [])
        for scope in group["scopeProfiles"]
        for profile in scope["profiles"]
        for sample in dictionary.samples(dictionary.pairs(group["resource"]["attributes"]), profile)
    ]


def totals(found):
    counts = Counter()
    for sample in found:
        counts[sample.stack] += sample.value
    return dict(counts)


def collector_program():
    """Unoptimised, which halves the time to build it."""
    sources = [ROOT / "tests/support/otel_collector" / name for name in ("go.mod", "main.go")]

    def make(folder):
        folder.mkdir()
        for source in sources:
            shutil.copy(source, folder)
        flags = ["-mod=mod", "-trimpath", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]
        command = [readers.go(26), "build", *flags, "-o", "collector", "."]
        needs.install(command, cwd=folder, env=os.environ | {"CGO_ENABLED": "0"})

    recipe = "".join(source.read_text() for source in sources)
    return needs.cached("otel-collector", recipe, make) / "collector"


@contextlib.contextmanager
def collector():
    """Has a `url`, and `samples` once it has stopped."""
    program = collector_program()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
        "exporters": {"file": {"path": "collected.json"}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}},
        },
    }
    Path("collector.yaml").write_text(json.dumps(config))
    command = program, "--config=collector.yaml", "--feature-gates=service.profilesSupport"
    log_path = Path("collector.log")
    made = SimpleNamespace(url=f"http://{address}")
    with log_path.open("w") as log, running(*command, stderr=log) as process:
        wait_for(lambda: "Everything is ready" in log_path.read_text() or process.poll())
        assert process.poll() is None, log_path.read_text()
        yield made
        process.terminate()
        process.wait(60)
    lines = Path("collected.json").read_text().splitlines()
    made.samples = [sample for line in lines for sample in samples(json.loads(line))]
