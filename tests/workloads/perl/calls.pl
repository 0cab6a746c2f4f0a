# Calls of every kind. Each sub is on one line, and begins by noting its stack if asked to. Given
# `truth` it prints those stacks, and given `steps` it takes one turn between two SIGSTOPs.
use List::Util ();
use constant TRUTH => $ARGV[0] eq "truth";

my @stacks;
sub note {
    my @frames;
    for (my $at = 0; my @call = caller $at; $at++) {
        my $name = (caller $at + 1)[3] // "(main)";
        unshift @frames, qq(["$name", $call[2]]) unless $name eq "(eval)" && $call[3] =~ /DESTROY/;
    }
    push @stacks, "[" . join(", ", @frames) . "]";
}

package Cart {
    use overload "+" => \&plus;
    sub plus { ::note() if ::TRUTH; ::leaf() }
    sub DESTROY { ::note() if ::TRUTH; ::leaf() }
    sub TIESCALAR { bless [], "Tie" }
    sub Tie::FETCH { ::note() if ::TRUTH; eval { ::note() if ::TRUTH; ::leaf() }; ::leaf() }
}

tie my $tied, "Cart";
my $closure = sub { note() if TRUTH; leaf(); $tied };
sub leaf { note() if TRUTH; my $sum = 1; $sum + 1 }
sub ping { note() if TRUTH; $_[0] ? pong($_[0] - 1) : leaf() }
sub pong { note() if TRUTH; ping($_[0]) }
sub by_leaf { note() if TRUTH; leaf() }
sub sorts { note() if TRUTH; my @sorted = sort { by_leaf() } 1, 2, 3; @sorted = sort by_leaf 1, 2 }
sub finds { note() if TRUTH; List::Util::first { note() if TRUTH; !leaf() } 1, 2 }
sub fail { note() if TRUTH; die "stop\n" }
sub recover { note() if TRUTH; eval { note() if TRUTH; my @sorted = sort { fail() } 1, 2; 1 }; leaf() }
sub carts { note() if TRUTH; my $cart = bless [], "Cart"; my $sum = $cart + 1; undef $cart; 1 }
sub matches { note() if TRUTH; "a" =~ /a(?{ leaf() })/ }
sub turn { note() if TRUTH; ping(1); sorts(); finds(); recover(); carts(); my $got = $closure->(); matches() }

for my $signal (0, $ARGV[0] eq "steps" ? "STOP" : 0) { kill $signal, $$; turn(); kill $signal, $$ }
print "[", join(", ", @stacks), "]";
