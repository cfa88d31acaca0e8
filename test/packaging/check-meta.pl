# Usage: perl check-meta.pl FOLDER VERSION
#
# Dies unless an unpacked archive's META.json has what version 1 of PGXN's
# specification requires, and agrees with the archive.
use strict;
use warnings;
use autodie;

use JSON::PP qw(decode_json);

my ($folder, $version) = @ARGV;

open my $file, '<', "$folder/META.json";
my $meta = decode_json(do { local $/ = undef; <$file> });
close $file;

for my $field (qw(abstract license maintainer meta-spec name provides version))
{
	die "META.json lacks $field\n" unless $meta->{$field};
}
die "META.json names no version of the specification\n"
  unless $meta->{'meta-spec'}{version};

my $extension = $meta->{provides}{ $meta->{name} };
die "$version is not a semantic version\n" if $version !~ /^\d+\.\d+\.\d+$/;
die "META.json is not of version $version\n"
  if grep { $_->{version} ne $version } $meta, $extension;
for my $path (@{$extension}{qw(file docfile)})
{
	die "META.json names $path, which is missing\n" unless -f "$folder/$path";
}
