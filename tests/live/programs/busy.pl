# busy.pl truth: prints every stack that it has. busy.pl SECONDS: works. Each function is one line.
use strict;
use warnings;
use List::Util qw(first);
use Time::HiRes qw(time);

my $truth = $ARGV[0] eq 'truth';
my %seen;

sub note {
    my $line = (caller 0)[2];
    my @frames;
    for (my $level = 1; my @call = caller $level; $level++) {
        next if $call[3] eq '(eval)';
        unshift @frames, "$call[3]:$line";
        $line = $call[2];
    }
    return $seen{ join ';', "(main):$line", @frames } = 1;
}

sub spin { note() if $truth; my ($turns) = @_; $turns-- while $turns > 0; return 0 }
sub recurse { note() if $truth; my ($depth) = @_; return $depth ? recurse($depth - 1) : spin(60) }
sub fail { note() if $truth; spin(20); die "on purpose\n" }
sub catching { note() if $truth; return eval { fail() } || spin(20) }
sub sorting { note() if $truth; my @items = sort { spin(20) + $a - $b } 3, 1, 2; return @items }
sub searching { note() if $truth; return first { note() if $truth; catching() } 1, 2 }
sub replacing { note() if $truth; return 'a few words' =~ s/\w+/spin(20)/ger }
sub one_round { note() if $truth; recurse(8); catching(); sorting(); searching(); return replacing() }
sub work { note() if $truth; my ($stop) = @_; one_round() while time < $stop; return }

work(time + ($truth ? 0.3 : $ARGV[0]));
print join "\n", keys %seen;
