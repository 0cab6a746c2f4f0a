import re
import shutil
import subprocess
from pathlib import Path

from support import needs, system
from support.record import WORKLOADS
from support.runtimes import Runtime

SCRIPTS = WORKLOADS / "perl"
RELEASES = {"5.32": "5.32.1", "5.44": "5.44.0"}
DEBIAN = system.PERL


def interpreter(version):
    if version == DEBIAN:
        return needs.tool("/usr/bin/perl")
    return needs.conda(f"perl-{version}", f"perl={RELEASES[version]}") / "bin/perl"


class Perl(Runtime):
    kind = "perl"
    otlp_type = "perl"
    versions = "5.32", DEBIAN, "5.44"
    has_threads = False
    callback_order = "main::callback", "main::compare", "Perl_amagic_call", "Shop::Cart::plus"
    program_order = "Pod::Perldoc::run", "Pod::Simple::BlackBox::parse_lines", "Pod::Text::wrap"

    def command(self, version, *arguments):
        return [interpreter(version), SCRIPTS / "suite.pl", *arguments]

    def title(self, version):
        return rf"perl {re.escape(version)}\.\d+"

    def unknown_version(self, *arguments):
        app = Path(shutil.copy(interpreter(DEBIAN), "app"))
        symbols = subprocess.check_output(["nm", "-D", app], text=True)
        with app.open("r+b") as file:
            file.seek(int(re.search(r"(\w+) R PL_version\b", symbols)[1], 16))
            assert f"5.{file.peek()[0]}" == DEBIAN
            file.write(bytes([47]))
        reason = "stackline knows the stable versions of Perl 5.32 to 5.44, and not 5.47"
        return ("./app", SCRIPTS / "suite.pl", *arguments), reason

    def program(self):
        return interpreter(DEBIAN), needs.tool("/usr/bin/perldoc"), "-Tt", "perlfunc"

    def check_parked(self, version, stacks):
        order = [
            *("perl_run", "(main)", "main::callback", "XS_List__Util_first", "main::__ANON__"),
            *("S_sortcv", "main::compare", "total", "Perl_amagic_call", "Shop::Cart::plus"),
            *("Perl_call_sv", "Shop::Cart::FETCH", "(eval)", "(eval)", "(require)", "Perl_yyparse"),
            *("Shop::Stock::BEGIN", "Shop::Stock::match", "Perl_regexec_flags", "main::probe"),
        ]
        hidden = ("XS_List__Util_first", "S_sortcv") if version == DEBIAN else ()
        hidden += ("Perl_yyparse",) * (version == DEBIAN != "5.36")
        names = iter(stacks["callback"].names)
        assert all(name in names for name in order if name not in hidden), stacks["callback"].names
