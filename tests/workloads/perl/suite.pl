# The workload of the shared suite: see docs/adding-a-runtime.md.
use strict;
use warnings;
no warnings qw(recursion void);
use Config;
use List::Util ();
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

my ($action, @arguments) = @ARGV;

# Prints its callers, and returns how much to read. `caller` also has the evals in which C calls a
# BEGIN block or starts a thread.
sub note_callers {
    my (@frames, $callee);
    for (my $at = 0; my @call = caller $at; $at++) {
        my @outer = caller $at + 1;
        my $name = !@outer ? "(main)" : $outer[7] ? "(require)" : $outer[3];
        my $is_from_c = $name eq "(eval)" && ($call[3] =~ /::(BEGIN|in_thread)$/);
        last if $is_from_c && $call[3] =~ /in_thread/;
        unshift @frames, qq(["$name", $call[2]]) unless $is_from_c;
    }
    syswrite STDOUT, qq({"$arguments[0]": [) . join(", ", @frames) . "]}\n";
    return 1;
}

sub probe {
    sysread STDIN, my $byte, note_callers();
    kill KILL => $$;
}

package Shop::Cart {
    use overload "+" => \&plus;

    sub plus {
        tie my $total, __PACKAGE__;
        return "$total";
    }

    sub TIESCALAR { bless [] }

    # Each eval makes Perl start a run loop that no context shows.
    sub FETCH {
        eval {
            eval "\n\nrequire Shop::Stock";
            die $@;
        };
        die $@;
    }
}

sub compare {
    my sub total { return bless([], "Shop::Cart") + 1 }
    return total();
}

sub callback {
    unshift @INC, __FILE__ =~ s{[^/]*$}{.}r;
    List::Util::first { my @sorted = sort { compare() } 1, 2 } 1;
}

sub descend {
    my ($depth) = @_;
    $depth ? descend($depth - 1) : probe();
}

sub in_thread { descend(1021) }

sub deep {
    return descend(1021) unless $Config{useithreads};
    require threads;
    threads->create(\&in_thread)->join;
}

sub park {
    alarm 300;
    main->can(@_)->();
}

sub drive {
    my ($number) = @_;
    eval qq(#line @{[ $number % 50 + 1 ]} "made$number.pl"
        sub made${number}_0 { made${number}_1() }
        sub made${number}_1 { made${number}_2() }
        sub made${number}_2 { for (my \$i = 0; \$i < 20000; \$i++) {} }
    );
    main->can("made${number}_0")->();
    delete $main::{"made${number}_$_"} for 0 .. 2;
}

sub churn {
    my $end = time + shift;
    for (my $number = 1; time < $end; $number++) {
        drive($number);
    }
}

sub level0 {
    my ($short, $all, $last) = (0, 0, clock_gettime(CLOCK_MONOTONIC));
    for (my ($end, $now) = $last + shift; $last < $end; $last = $now) {
        my $gap = ($now = clock_gettime(CLOCK_MONOTONIC)) - $last;
        next if $gap < 1e-6;
        $all += $gap;
        $short += $gap if $gap < 200e-6;
    }
    printf "gaps %.9f %.9f\n", $short, $all;
}

sub spin {
    my ($depth, $seconds) = @_;
    eval join "\n", map { "sub level$_ { level@{[ $_ - 1 ]}(\@_) }" } 1 .. $depth - 3;
    main->can("level" . ($depth - 3))->($seconds);
}

main->can($action)->(@arguments);
