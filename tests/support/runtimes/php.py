import re
import shutil
from pathlib import Path

from support import needs, system
from support.record import WORKLOADS
from support.runtimes import Runtime

SCRIPTS = WORKLOADS / "php"
RELEASES = {"7.4": "7.4.27", "8.5": "8.5.9"}
DEBIAN = system.PHP


def from_debian(name):
    """The files of a package. It is not installed, since that would start a server."""

    def make(folder):
        folder.mkdir()
        needs.install(["apt-get", "update", "-qq"])
        needs.install([needs.tool("apt-get"), "download", name], cwd=folder)
        needs.install(["sh", "-c", "dpkg-deb -x *.deb . && rm *.deb"], cwd=folder)

    return needs.cached(f"debian/{name}", name, make) / "usr"


def prefix(version):
    return needs.conda(f"php-{version}", f"php={RELEASES[version]}")


def opcache(version, jit):
    """The options that turn it on, with that JIT."""
    settings = ["enable_cli=1", "file_update_protection=0", f"jit={jit}", "jit_buffer_size=16M"]
    options = [f"-dopcache.{setting}" for setting in settings]
    return ["-dzend_extension=opcache", *options] if version == DEBIAN else options


class Php(Runtime):
    kind = "php"
    otlp_type = "php"
    versions = "7.4", f"{DEBIAN}-function", "8.5"  # After the dash comes a JIT.
    has_threads = False
    callback_order = "callback", "usort", "zend_call_function", "Shop\\Cart::__destruct"

    def command(self, version, *arguments):
        version, _, jit = version.partition("-")
        options = ["-n", *(opcache(version, jit) if jit else [])]
        if arguments[0] != "churn":
            php = needs.tool(f"php{DEBIAN}") if version == DEBIAN else prefix(version) / "bin/php"
            return [php, *options, SCRIPTS / "suite.php", *arguments]
        if version == DEBIAN:
            cgi = from_debian(f"php{DEBIAN}-cgi") / f"bin/php-cgi{DEBIAN}", "-dextension=posix"
        else:
            cgi = (prefix(version) / "bin/php-cgi",)
        requests = "-q", "-T", "100000000", SCRIPTS / "suite.php"
        variables = f"ARGUMENTS={' '.join(arguments)}", f"FOLDER={Path.cwd()}"
        return ["env", *variables, *cgi, *options, *requests]

    def title(self, version):
        return rf"php {re.escape(version.partition('-')[0])}\.\d+"

    def unknown_version(self, *arguments):
        app = Path(shutil.copy(needs.tool(f"php{DEBIAN}"), "app"))
        app.write_bytes(app.read_bytes().replace(f"By: PHP/{DEBIAN}".encode(), b"By: PHP/9.1"))
        command = "./app", "-n", SCRIPTS / "suite.php", *arguments
        return command, "stackline knows PHP 7.4 to 8.5, and not 9.1"

    def check_parked(self, version, stacks):
        order = [
            *("{main}", "callback", "usort", "zend_call_function", "zend_objects_destroy_object"),
            *("Shop\\Cart::__destruct", "array_map", "zend_call_function"),
            *("zend_generator_resume", "Shop\\Items::next", "zend_std_read_property"),
            *("Shop\\Items::__get", "Shop\\Items::__call", "{eval}", "{main}", "probe", "fread"),
        ]
        names = iter(stacks["callback"].names)
        assert all(name in names for name in order), stacks["callback"].names
        assert ("[compiled code]" in stacks["deep"].names) == ("-" in version)
        assert ("Fiber::resume" in stacks["deep"].names) == (version != "7.4")
