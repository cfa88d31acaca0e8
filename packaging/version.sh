# shellcheck shell=bash

# Prints the version that a control file, on standard input, gives.
control_version() {
	sed -n "s/^default_version = '\(.*\)'/\1/p"
}
