# Between two SIGSTOPs, compiles and frees code whose file changes on the way.
sub turn {
    eval qq(#line 1 "first.pl"\nmy \$one = 1;\n#line 1 "other.pl"\nmy \$two = 2);
}

for my $signal (0, "STOP") { kill $signal, $$; turn(); kill $signal, $$ }
