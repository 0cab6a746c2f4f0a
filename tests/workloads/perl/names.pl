# Between two SIGSTOPs, runs the same statements under changing names, without compiling
# anything. Then runs other statements at one address.
use Sub::Util qw(set_subname);

sub leaf { 1 }
sub plain { leaf() }

sub closure {
    my ($name) = @_;
    my $closure = sub { leaf($name) };
    set_subname $name, $closure if $name;
    $closure->();
}

kill "STOP", $$;
plain();
set_subname($_, \&plain)->() for "a" .. "f";
closure($_) for "", "first", "second", "";
eval "#line $_\nleaf()" for 1 .. 3;
kill "STOP", $$;
