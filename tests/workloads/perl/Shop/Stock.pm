package Shop::Stock;

sub match {
    "a" =~ /a(?{ main::probe() })/;
}

BEGIN {
    match();
}
