# gaps.c under frames of Perl's library. usage: stack.pl SECONDS
use strict;
use warnings;

use File::Find;
use Getopt::Long qw(GetOptionsFromArray);
use JSON::PP;
use Pod::Simple::Methody;
use Test::More;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

sub Item::TO_JSON {
    my ($short, $all, $last) = (0, 0, clock_gettime(CLOCK_MONOTONIC));
    for (my ($end, $gap) = $last + $ARGV[0]; $last < $end; $last += $gap) {
        next if ($gap = clock_gettime(CLOCK_MONOTONIC) - $last) < 1e-6;
        $all += $gap;
        $short += $gap if $gap < 200e-6;
    }
    printf "gaps %.9f %.9f\n", $short, $all;
    return 1;
}

@Reader::ISA = "Pod::Simple::Methody";

sub Reader::handle_text {
    ok(JSON::PP->new->convert_blessed->encode({ items => [ bless {}, "Item" ] }));
}

sub check {
    subtest file => sub { Reader->new->parse_string_document("=pod\n\nText\n") };
}

GetOptionsFromArray(["--check"], check => sub { find(\&check, $0) });
done_testing;
